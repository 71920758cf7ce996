"""One table of tasks: `op_summary`, `kernel_details` or `task_time`."""

import re
from typing import NamedTuple

import polars as pl

from opgap._model import codes
from opgap._model.builder import Builder
from opgap._model.frames import has_values, in_one_piece, stack
from opgap._model.intervals import Ints
from opgap._model.trace import TEXT, conform
from opgap._model.vocabulary import counted
from opgap._readers.capture.files import File
from opgap._readers.msprof.activity import TASKS, UNNAMED, Activity
from opgap._readers.msprof.arguments import argument_name, with_plain_ratios, with_plain_tensors
from opgap._readers.msprof.classification import classify, tells_cores_apart
from opgap._readers.msprof.tables.rounding import RoundingCheck, refuse_scientific_times
from opgap._readers.msprof.tables.vendor_table import VendorTable
from opgap._readers.numbers import EPOCH_NS
from opgap._readers.tables import ROW

_TEXT_COLUMNS = re.compile(r".*(shapes|types?|formats|name|state|eligible|core)")
_INTEGER_COLUMNS = re.compile(r".*(id|dim|num|cycles|fops)")
_COUNTER_COLUMNS = re.compile(r".*ratio|memorybound|cubeutilization")
# `kernel_details` has titles of its own for these columns of `op_summary`.
_ARGUMENT_NAMES = {"acceleratorcore": "task_type", "waittimeus": "task_wait_time_us"}


class TaskTable(NamedTuple):
    """Tasks, and their other columns row for row."""

    tasks: pl.DataFrame
    args: pl.DataFrame


class _Columns(NamedTuple):
    """The keys of the columns that make a span. A type that the table lacks is ""."""

    name: str
    start: str
    duration: str
    task_type: str
    op_type: str


def read_tasks(file: File, builder: Builder) -> TaskTable:
    table = VendorTable(file)
    columns = _find_columns(table)
    rounding = RoundingCheck()
    task_batches, arg_batches = _read_batches(table, columns, rounding)
    if _mix_numbers_and_text(arg_batches):
        # Text turned up far down a column. The cells above it were read as numbers, and lost their spelling.
        del task_batches, arg_batches
        text_types = {key: dtype for key, dtype in table.types.items() if dtype == pl.String}
        table = VendorTable(file)
        table.types = text_types
        task_batches, arg_batches = _read_batches(table, columns, rounding)
    table.note_cut_row(builder)
    table.note_odd_counters(builder)
    # What depends on other rows or columns is decided for the whole table, not for each batch.
    tasks, args = _only_timed(TaskTable(in_one_piece(task_batches), stack(arg_batches)), file, builder)
    if not tasks.height:
        return TaskTable(pl.DataFrame(), pl.DataFrame())
    args.drop_in_place(ROW)
    args = with_plain_ratios(args, tasks["task_type"] == "AI_VECTOR_CORE")
    is_task_time = columns.name == "kernelname"  # which lists copies and control tasks too
    cores_told_apart = tells_cores_apart(tasks["task_type"], args.columns)
    tasks = classify(tasks, all_kernels=not is_task_time, cores_told_apart=cores_told_apart)
    basis = "measured"
    if rounding.is_rounded(tasks):
        basis = "reconstructed"
        _note_rounded_starts(file, tasks.height, builder)
    return TaskTable(tasks.with_columns(basis=pl.lit(basis, TEXT), **_graph_ids(args)), args)


def read_task_time(files: list[File], builder: Builder) -> list[Activity]:
    tables = [read_tasks(file, builder) for file in files]
    return [_activity(table, builder) for table in tables if table.tasks.height]


def _activity(table: TaskTable, builder: Builder) -> Activity:
    args = table.args

    def add_arguments(rows: pl.Series, spans: Ints) -> None:
        if args.width:
            builder.arguments("task", spans, args[rows])

    return Activity(conform(table.tasks.with_row_index("row"), TASKS), add_arguments)


def _find_columns(table: VendorTable) -> _Columns:
    name = table.pick("opname", "name", "kernelname")
    start = table.time_column("taskstarttime", "starttime", "taskstart")
    duration = table.time_column("taskduration", "duration", "tasktime")
    if not (name and start and duration):
        raise table.file.error("it lacks a column for the name, the start or the duration. Export the profile again.")
    task_type = table.pick("tasktype", "acceleratorcore", "kerneltype") or ""
    op_type = table.pick("optype", "type") or ""
    return _Columns(name, start, duration, task_type, op_type)


def _read_batches(
    table: VendorTable, columns: _Columns, rounding: RoundingCheck
) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    """The tasks of each batch, and their arguments."""
    task_batches, arg_batches = [], []
    for batch in table.batches():
        task_batches.append(_tasks(table, batch, columns))
        # The line numbers keep the rows of a batch that has no arguments.
        arg_batches.append(pl.DataFrame([batch[ROW], *with_plain_tensors(_arguments(table, batch, columns))]))
        rounding.observe(table, batch, columns.start)
        table.types = table.types | {key: TEXT for key in (columns.name, columns.op_type) if key}
    return task_batches, arg_batches


def _mix_numbers_and_text(batches: list[pl.DataFrame]) -> bool:
    sorts = {(name, dtype.is_numeric()) for batch in batches for name, dtype in batch.schema.items()}
    return len(sorts) > len({name for name, _ in sorts})


def _tasks(table: VendorTable, batch: pl.DataFrame, columns: _Columns) -> pl.DataFrame:
    starts = table.times(batch, columns.start, default_unit="ns")  # only the oldest exports give no unit
    durations = table.times(batch, columns.duration)
    if (durations < 0).any():
        raise table.bad_cell(batch.filter(durations < 0), columns.duration, "below zero")
    refuse_scientific_times(table, batch, columns.start, starts)
    task_types = table.text(batch, columns.task_type)
    names = table.text(batch, columns.name)
    if names.has_nulls():
        names = names.fill_null(task_types).fill_null(UNNAMED)
    return pl.DataFrame(
        {
            "device": table.device(batch).cast(pl.Int32, strict=False),
            "stream": table.integers(batch, "streamid").cast(pl.Int32, strict=False),
            "name": names,
            "op_type": table.text(batch, columns.op_type),
            "task_type": task_types,
            "start_ns": starts,
            "dur_ns": durations,
        }
    )


def _only_timed(table: TaskTable, file: File, builder: Builder) -> TaskTable:
    tasks, args = table
    if not tasks.height:
        return table
    starts = tasks["start_ns"]
    timed = starts.is_not_null() & tasks["dur_ns"].is_not_null()
    if (starts > EPOCH_NS).any():
        timed &= starts > 0  # among Unix times, zero marks a task that never ran
    untimed = int((~timed).sum())
    if not untimed:
        return table
    message = f"{file.path.name}: {counted(untimed, 'row')} with no start or duration: left out."
    builder.note(codes.UNTIMED_EVENTS, message, untimed)
    return TaskTable(tasks.filter(timed), args.filter(timed))


def _arguments(table: VendorTable, batch: pl.DataFrame, columns: _Columns) -> pl.DataFrame:
    in_span = {columns.name, columns.start, columns.duration, columns.op_type, "deviceid"}
    stop = table.time_column("taskstop")
    args = {}
    for key, title in table.titles.items():
        if key not in in_span and key != stop and has_values(batch[key]):
            name = _ARGUMENT_NAMES.get(key) or argument_name(title)
            args[name] = _typed_cells(table, batch, key)
    return pl.DataFrame(args)


def _typed_cells(table: VendorTable, batch: pl.DataFrame, key: str) -> pl.Series:
    """The column as numbers where it can be. The table is told its type, to parse later batches faster."""
    cells = batch[key]
    if cells.dtype.is_numeric():
        return cells
    if _TEXT_COLUMNS.fullmatch(key):
        table.types = table.types | {key: TEXT}
        return cells.cast(TEXT)
    has_held_text = table.types.get(key) == pl.String
    numbers = None if has_held_text else _numbers(table, batch, key)
    if numbers is None:
        table.types = table.types | {key: pl.String()}
        return cells.cast(TEXT)
    table.types = table.types | {key: numbers.dtype}
    return numbers


def _numbers(table: VendorTable, batch: pl.DataFrame, key: str) -> pl.Series | None:
    if _COUNTER_COLUMNS.fullmatch(key):
        return table.counters(batch, key)
    if _INTEGER_COLUMNS.fullmatch(key):
        integers = batch[key].cast(pl.Int64, strict=False)
        if integers.null_count() == batch[key].null_count():
            return integers
    return table.floats(batch, key)


def _graph_ids(args: pl.DataFrame) -> dict[str, pl.Series]:
    """The `model` and `task` columns of TASKS, where the table has them."""
    ids = {}
    for name, argument in (("model", "model_id"), ("task", "task_id")):
        if argument in args.columns and args[argument].dtype.is_numeric():
            ids[name] = args[argument].cast(pl.Int64, strict=False)
    return ids


def _note_rounded_starts(file: File, count: int, builder: Builder) -> None:
    message = (
        f"{file.path.name}: every start is a multiple of 10 us, as after saving from a spreadsheet. "
        "Durations hold, but positions, overlaps and short gaps do not. Use the file as the profiler wrote it."
    )
    builder.note(codes.ROUNDED_STARTS, message, count)

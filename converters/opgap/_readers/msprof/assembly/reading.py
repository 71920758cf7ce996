"""Reads the files of one capture, and makes one trace of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from opgap._model import codes
from opgap._model.builder import Builder
from opgap._model.errors import InputError
from opgap._model.frames import has_values, stack
from opgap._model.options import ReadOptions
from opgap._model.trace import Trace, conform
from opgap._model.vocabulary import counted
from opgap._readers.capture.files import Capture, File
from opgap._readers.msprof.activity import COUNTERS, DEVICE_NAME, RUNS, Activity
from opgap._readers.msprof.assembly.runs import add_runs
from opgap._readers.msprof.assembly.tasks import HOUR_NS, add_tasks
from opgap._readers.msprof.capture.exports import current_files
from opgap._readers.msprof.capture.layout import TIMED_FORMS
from opgap._readers.msprof.capture.metadata import note_highest_rank, read_metadata
from opgap._readers.msprof.capture.unused import note_unused_files
from opgap._readers.msprof.database.reading import read_databases, richest_database
from opgap._readers.msprof.tables.iterations import read_iterations
from opgap._readers.msprof.tables.kernels import no_kernels, read_kernels
from opgap._readers.msprof.tables.memory import memory_tables, read_memory
from opgap._readers.msprof.tables.operators import read_operators
from opgap._readers.msprof.tables.tasks import read_task_time
from opgap._readers.msprof.timeline.reading import read_timelines
from opgap._readers.msprof.transit import TRANSITS, read_transits, transit_files
from opgap._readers.numbers import EPOCH_NS

# Files that add launches or iterations to a table of kernels.
_RICHER_FILES = (
    "trace_view.json",
    "msprof_*.json",
    "msprof_*.db",
    "ascend_pytorch_profiler*.db",
    "step_trace_[0-9]*.csv",
)


@dataclass
class _Contents:
    """What the files of a capture hold."""

    kernels: pl.DataFrame
    kernel_args: pl.DataFrame
    activities: list[Activity]
    iterations: pl.DataFrame
    counters: pl.DataFrame
    files: set[File]  # those that were read, or are named in a warning


def read(capture: Capture, _options: ReadOptions) -> Trace:
    builder = Builder(capture.label, capture.format)
    epoch_offset, peaks = read_metadata(capture, builder)
    files = {form: _current_files(capture, form, builder) for form in (*TIMED_FORMS, "steps", "memory")}
    timed_forms = [form for form in TIMED_FORMS if files[form]]
    if not timed_forms:
        raise _why_nothing_is_timed(capture)
    if timed_forms == ["operator"]:
        used = read_operators(capture, builder)
        note_unused_files(capture, used, builder)
        return builder.finish()

    contents = _read_files(files, builder)
    transits = _read_transits(capture, contents.files, builder)
    note_unused_files(capture, contents.files, builder)
    _fill_in_devices(contents)
    for activity in contents.activities:
        note_highest_rank(builder, activity.highest_rank)
    kernels = add_runs(contents.iterations, contents.activities, contents.kernels, contents.kernel_args, builder)
    add_tasks(kernels, contents.kernel_args, contents.activities, transits, builder)
    if not builder.span_count:
        raise capture.error("it has no rows with a start and a duration. Profile a run that executes kernels.")
    if any(activity.cut_off for activity in contents.activities):
        builder.cut_anywhere()
    _add_counters(contents.counters, builder)
    del contents, kernels  # frees the tables before `finish` copies the spans
    _suggest_the_folder(capture, builder)
    _describe_clock(epoch_offset, builder)
    for device in peaks.keys() & builder.devices.keys():
        builder.device(device, peak=peaks[device])
    return builder.finish()


def _current_files(capture: Capture, form: str, builder: Builder) -> list[File]:
    files, stale = current_files(capture, form)
    builder.note(codes.OLDER_EXPORT, f"{counted(stale, 'file')} of an older export: left out.", stale)
    return files


def _why_nothing_is_timed(capture: Capture) -> InputError:
    has_exports = bool(capture.files("totals", "memory", "steps", "metrics"))
    is_raw = bool(capture.files("raw")) or (capture.is_folder and not has_exports)
    if not is_raw:
        return capture.error(
            "it has totals, memory or iteration marks, but no kernel's start and duration. "
            "Give the capture's folder, or its op_summary, kernel_details or timeline."
        )
    folder = "PROF_FOLDER"
    if capture.is_folder:
        folder = capture.display_path
    if capture.path.name.endswith("_ascend_pt"):
        return capture.error(
            "this capture has not been exported. Run: "
            f'python -c "from torch_npu.profiler.profiler import analyse; analyse({folder!r})"'
        )
    return capture.error(f"this raw capture has not been exported. Run: msprof --export=on --output={folder}")


@contextmanager
def _collecting(errors: list[InputError]) -> Iterator[None]:
    """Keeps an error for later, so that one damaged file does not cost the rest of the capture."""
    try:
        yield
    except InputError as error:
        errors.append(error)


def _read_files(files: dict[str, list[File]], builder: Builder) -> _Contents:
    errors: list[InputError] = []
    kernels, kernel_args = no_kernels()
    with _collecting(errors):
        kernels, kernel_args = read_kernels(files["kernels"], builder)
    used = {*files["kernels"], *files["steps"]}
    activities = _read_activities(files, kernels, used, errors, builder)
    if errors and not kernels.height and not activities:
        raise errors[0]

    iterations = [pl.DataFrame(schema=RUNS)]
    for file in files["steps"]:
        with _collecting(errors):
            iterations.append(conform(read_iterations(file, builder), RUNS))
    counters = [pl.DataFrame(schema=COUNTERS)]
    with _collecting(errors):
        tables = memory_tables(files["memory"])
        used.update(table.file for table in tables)
        counters += read_memory(tables, builder)
    for activity in activities:
        iterations.append(activity.iterations)
        counters.append(activity.counters)
    for error in errors:
        builder.note(codes.UNREADABLE_FILE, f"Left out: {error}")
    return _Contents(kernels, kernel_args, activities, stack(iterations), stack(counters), used)


def _read_activities(
    files: dict[str, list[File]], kernels: pl.DataFrame, used: set[File], errors: list[InputError], builder: Builder
) -> list[Activity]:
    """The timeline, the database and `task_time` repeat each other. They are tried in turn, and added to `used`."""
    if files["timeline"]:
        used.update(files["timeline"])
        with _collecting(errors):
            return read_timelines(files["timeline"], kernels, builder)
    if files["database"]:
        used.add(richest_database(files["database"]))
        with _collecting(errors):
            return read_databases(files["database"], builder)
    used.update(files["tasks"])
    with _collecting(errors):
        return read_task_time(files["tasks"], builder)
    return []


def _read_transits(capture: Capture, used: set[File], builder: Builder) -> pl.DataFrame:
    """From the first file that has any, which is added to `used`."""
    for file in transit_files(capture):
        try:
            transits = read_transits(file, builder)
        except InputError as error:
            builder.note(codes.UNREADABLE_FILE, f"Left out: {error}")
            used.add(file)
            continue
        if transits.height:
            used.add(file)
            return transits
    return pl.DataFrame(schema=TRANSITS)


def _fill_in_devices(contents: _Contents) -> None:
    """Many files name no device. Their rows are those of the first device that another file names."""
    frames = [contents.kernels, *(activity.tasks for activity in contents.activities), contents.counters]
    first_device = next((frame["device"].min() for frame in frames if has_values(frame["device"])), 0)

    def filled(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(pl.col("device").fill_null(first_device)) if frame["device"].has_nulls() else frame

    contents.kernels = filled(contents.kernels)
    contents.iterations = filled(contents.iterations)
    contents.counters = filled(contents.counters)
    for activity in contents.activities:
        activity.tasks = filled(activity.tasks)


def _add_counters(counters: pl.DataFrame, builder: Builder) -> None:
    counters = counters.drop_nulls(["value", "start_ns"])
    if not counters.height:
        return
    counters = counters.with_columns(device=DEVICE_NAME)
    near = counters.filter(pl.col("start_ns").is_between(builder.earliest() - HOUR_NS, builder.latest() + HOUR_NS))
    stray = counters.height - near.height
    message = f"{counted(stray, 'counter sample')} lie over an hour from all else: left out."
    builder.note(codes.STRAY_COUNTERS, message, stray)
    used = near.filter((pl.col("value") != 0).any().over("device", "name"))
    zeros = near.height - used.height
    builder.note(codes.ZERO_COUNTERS, f"{counted(zeros, 'sample')} of counters that never leave zero: left out.", zeros)
    known_device = pl.when(pl.col("device").is_in(list(builder.devices))).then("device")
    builder.counters(used.with_columns(device=known_device).sort("start_ns", maintain_order=True))


def _suggest_the_folder(capture: Capture, builder: Builder) -> None:
    if capture.is_folder or capture.files("timeline", "database"):
        return
    beside = [path for pattern in _RICHER_FILES for path in capture.path.parent.glob(pattern)]
    if beside:
        message = f"{beside[0].name} lies beside this file. Give their folder to replace estimates with its times."
        builder.note(codes.FOLDER_GIVES_MORE, message)


def _describe_clock(epoch_offset: int | None, builder: Builder) -> None:
    if builder.earliest() > EPOCH_NS:
        builder.describe(clock="unix", origin_ns=0)
    elif epoch_offset:
        builder.describe(clock="unix", origin_ns=epoch_offset)
    else:
        builder.describe(clock="monotonic", origin_ns=0)

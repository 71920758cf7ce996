"""Combines the files of one capture into one trace, with each kernel once."""

from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl

from opgap._model.builder import Builder, stack
from opgap._model.columns import flags
from opgap._model.errors import InputError
from opgap._model.intervals import Intervals, Ints
from opgap._model.options import Options
from opgap._model.trace import END, SPANS, TEXT, Trace, conform
from opgap._model.vocabulary import WORK, counted
from opgap._readers.capture.files import Capture, File
from opgap._readers.msprof import csv_tables, database, layout, timeline
from opgap._readers.msprof.activity import COUNTERS, RUNS, TASKS, Activity
from opgap._readers.msprof.facts import note_highest_rank, read_facts
from opgap._readers.msprof.memory import read_memory
from opgap._readers.msprof.operator import read_operators
from opgap._readers.msprof.runs import DEVICE_NAME, add_runs
from opgap._readers.numbers import EPOCH_NS

_SAME_KERNEL_NS = 300  # files of one export disagree by 30 ns, and by 250 ns where starts went through doubles
_HOUR_NS = 3600 * 10**9
_IS_WORK = pl.col("kind").is_in(WORK)


def read(capture: Capture, _options: Options) -> Trace:
    builder = Builder(capture.label, capture.format)
    to_epoch = read_facts(capture, builder)
    files = {form: _current(capture, form, builder) for form in (*layout.TIMED, "steps", "memory")}
    if not any(files[form] for form in layout.TIMED):
        raise _nothing_timed(capture)
    if not any(files[form] for form in layout.TIMED if form != "operator"):
        read_operators(capture, builder)
        return builder.finish()

    kernels, args = _read_kernels(files["kernels"], builder)
    activities = _read_activities(files, builder)
    iterations = [conform(csv_tables.read_iterations(file, builder), RUNS) for file in files["steps"]]
    counters = stack(
        [pl.DataFrame(schema=COUNTERS), *read_memory(files["memory"], builder), *(a.counters for a in activities)]
    )
    on_device = _device_of(kernels, activities, counters)
    kernels = on_device(kernels)
    for activity in activities:
        activity.tasks = on_device(activity.tasks)
        note_highest_rank(builder, activity.highest_rank)
    all_iterations = on_device(stack([pl.DataFrame(schema=RUNS), *iterations, *(a.iterations for a in activities)]))

    step = next(
        (args[name] for name in ("step_id", "infer_id") if name in args.columns and args[name].dtype.is_numeric()), None
    )
    stepped = kernels.with_columns(step=pl.lit(step).cast(pl.Int64, strict=False))
    kernels = kernels.with_columns(run=pl.lit(add_runs(all_iterations, activities, stepped, builder)).cast(pl.Int32))
    executions = csv_tables.graph_executions(kernels, args)
    _add_tasks(kernels, args, activities, builder)
    del args, stepped
    if not builder.span_count:
        raise capture.error("it has no rows with a start and a duration. Profile a run that executes kernels.")
    for (device,), own in executions.group_by("device") if executions.height else ():
        builder.evidence(f"NPU {device}", "graph", own["start"], own["end"], "inferred")
    _add_counters(on_device(counters), builder)
    _hint_at_the_folder(capture, builder)

    epoch = builder.earliest() > EPOCH_NS
    builder.describe(clock="unix" if epoch or to_epoch else "monotonic", origin_ns=0 if epoch else to_epoch or 0)
    return builder.finish()


def _current(capture: Capture, form: str, builder: Builder) -> list[File]:
    files, stale = layout.current_files(capture, form)
    builder.inform("older_export", f"{counted(stale, 'file')} of an older export: left out.", stale)
    return files


def _nothing_timed(capture: Capture) -> InputError:
    if capture.files("raw") or (capture.is_folder and not capture.files("totals", "memory", "steps", "metrics")):
        folder = capture.place if capture.is_folder else "PROF_FOLDER"
        if capture.path.name.endswith("_ascend_pt"):
            return capture.error(
                "this capture has not been exported. Run: "
                f'python -c "from torch_npu.profiler.profiler import analyse; analyse({folder!r})"'
            )
        return capture.error(f"this raw capture has not been exported. Run: msprof --export=on --output={folder}")
    return capture.error(
        "it has totals, memory or iteration marks, but no kernel's start and duration. "
        "Give the capture's folder, or its op_summary, kernel_details or timeline."
    )


def _read_kernels(files: list[File], builder: Builder) -> tuple[pl.DataFrame, pl.DataFrame]:
    parts = [part for file in files if (part := csv_tables.read_tasks(file, builder))[0].height]
    if not parts:
        return pl.DataFrame(schema=TASKS), pl.DataFrame()
    if len(parts) == 1:
        return conform(parts[0][0], TASKS), parts[0][1]
    kernels = stack(tasks for tasks, _ in parts)
    # A column that every table has keeps the rows in step, even for a table with no other.
    args = stack(pl.DataFrame([tasks["dur_ns"].alias("_any"), *args]) for tasks, args in parts)
    first = kernels.select(pl.struct("device", "stream", "name", "start_ns").is_first_distinct()).to_series()
    repeats = len(first) - int(first.sum())
    builder.inform("repeated_kernels", f"{counted(repeats, 'kernel')} stand in two tables: counted once.", repeats)
    kernels, args = kernels.filter(first), args.filter(first)
    return conform(kernels, TASKS), args.drop("_any")


def _read_activities(files: dict[str, list[File]], builder: Builder) -> list[Activity]:
    """The three forms repeat each other, so only the richest is read."""
    if files["timeline"]:
        by_device: dict[int | None, list[File]] = defaultdict(list)
        for file in files["timeline"]:
            by_device[layout.device_in_path(file)].append(file)
        return [timeline.read_activity(group, builder) for group in by_device.values()]
    if files["database"]:
        return [database.read_activity(max(files["database"], key=lambda file: file.path.stat().st_size), builder)]

    def attach(args: pl.DataFrame, rows: pl.Series, spans: Ints) -> None:
        builder.arguments("task", spans, args[rows] if args.width else args)

    parts = (csv_tables.read_tasks(file, builder) for file in files["tasks"])
    return [
        Activity(conform(tasks.with_row_index("row"), TASKS), partial(attach, args))
        for tasks, args in parts
        if tasks.height
    ]


def _device_of(kernels: pl.DataFrame, activities: list[Activity], counters: pl.DataFrame) -> "partial[pl.DataFrame]":
    """Many files name no device. In a capture of one device, all is that device's."""
    columns = [kernels["device"], *(activity.tasks["device"] for activity in activities), counters["device"]]
    named = [column.drop_nulls().unique().sort().to_list() for column in columns]
    first = next((found[0] for found in named if found), 0)
    one = len({found[0] for found in named[1:-1] if found}) < 2 and all(len(found) < 2 for found in named[:-1])
    return partial(_with_device, pl.lit(first, pl.Int32) if one else pl.col("device").fill_null(first))


def _with_device(device: pl.Expr, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(device=device)


def _add_tasks(kernels: pl.DataFrame, args: pl.DataFrame, activities: list[Activity], builder: Builder) -> None:
    others = [activity.tasks.with_columns(part=number) for number, activity in enumerate(activities)]
    tasks = kernels.with_columns(part=pl.lit(None, pl.Int32))
    if others:
        tasks = _without_repeats(tasks, stack(others))
    if not tasks.height:
        builder.warn(
            "no_kernels", "The capture has host calls, but no kernel ran on the device.", builder.span_count and 1
        )
        return
    tasks = _mark_collective_steps(tasks)
    streams = tasks["stream"].drop_nulls().unique()
    stream = pl.col("stream").replace_strict(
        streams, ("stream " + streams.cast(pl.String)).cast(TEXT), default=None, return_dtype=TEXT
    )
    collective = pl.when(pl.col("kind") == "communication").then(pl.lit("collectives", TEXT))
    numbers = tasks["device"].unique().sort()
    names = numbers.to_frame().select(DEVICE_NAME.cast(TEXT)).to_series()
    ids = builder.spans(
        tasks.with_columns(
            device=pl.col("device").replace_strict(numbers, names),
            track=pl.coalesce("track", collective, stream, pl.lit("kernels", TEXT)),
            basis=pl.col("basis").fill_null("measured").cast(pl.String),
        )
    )
    builder.arguments("kernel", ids[: kernels.height], args)
    for number, activity in enumerate(activities):
        own = flags(tasks, pl.col("part") == number)
        activity.attach(tasks["row"].filter(own), ids[own])
    launched = flags(tasks, pl.col("launch").is_not_null() & _IS_WORK)
    builder.links(tasks["launch"].filter(launched), ids[launched])
    for name in names:
        builder.device(name, host_times=bool(launched.any()))
    if not flags(tasks, _IS_WORK).any():
        builder.warn("no_kernels", "No kernel ran on the device.")
    _flag_strays(tasks.filter(_IS_WORK), builder)


def _without_repeats(kernels: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """The table's kernels, with what their twins among the other tasks add; then the tasks that have no twin."""
    others = others.with_row_index("twin")
    twins = pl.DataFrame(schema={"kernel": pl.UInt32, "twin": pl.UInt32})
    left = kernels.select("device", "name", "stream", "start_ns").with_row_index("kernel").sort("start_ns")
    right = others.filter(pl.col("kind").is_in(["compute", "communication"])).sort("start_ns")
    # `task_time` names kernels differently, and a level-0 table has no streams.
    for keys in (["device", "name"], ["device", "stream"], ["device"]):
        if left.height and right.height:
            pairs = left.join_asof(
                right.select(*keys, "start_ns", "twin"),
                on="start_ns",
                by=keys,
                strategy="nearest",
                tolerance=_SAME_KERNEL_NS + (10_000 if kernels["basis"][0] == "reconstructed" else 0),
                check_sortedness=False,
            )
            twins = pl.concat([twins, pairs.select(twins.columns).drop_nulls().unique("twin", keep="first")])
            left = left.join(twins, on="kernel", how="anti", maintain_order="left")
            right = right.join(twins, on="twin", how="anti", maintain_order="left")
    twin = (
        kernels.with_row_index("kernel")
        .select("kernel")
        .join(twins, on="kernel", how="left", maintain_order="left")["twin"]
    )
    theirs = others.select(pl.all().gather(twin))
    kernels = kernels.with_columns(
        *(pl.coalesce(name, theirs[name]) for name in ("row", "part", "launch", "stream", "op_type", "engine")),
        start_ns=pl.when(pl.col("basis") == "reconstructed")
        .then(pl.coalesce(theirs["start_ns"], "start_ns"))
        .otherwise("start_ns"),
    )
    rest = others.join(twins, on="twin", how="anti", maintain_order="left").drop("twin")
    return pl.concat([kernels, rest], how="diagonal_relaxed")


def _mark_collective_steps(tasks: pl.DataFrame) -> pl.DataFrame:
    """The copies and kernels that carry out a collective are parts of it, not work of their own."""
    carrier = pl.col("name").cat.ends_with("Kernel") & (pl.col("kind") == "communication")
    part = np.zeros(tasks.height, bool)
    for (device,), whole in tasks.filter(pl.col("kind") == "communication", ~carrier).group_by("device"):
        here = pl.col("device") == device
        computing = tasks.filter(here, pl.col("kind") == "compute")["stream"].drop_nulls().unique()
        suspect = flags(
            tasks, here & (carrier | ((pl.col("kind") == "copy") & ~pl.col("stream").is_in(computing.to_list())))
        )
        middle = tasks.filter(suspect).select(pl.col("start_ns") + pl.col("dur_ns") // 2).to_series().to_numpy()
        part[suspect] = (
            Intervals.union(whole["start_ns"], whole.select(END).to_series()).covered(middle, middle + 1) > 0
        )
    return tasks.with_columns(kind=pl.when(pl.Series(part)).then(pl.lit("group", SPANS["kind"])).otherwise("kind"))


def _flag_strays(work: pl.DataFrame, builder: Builder) -> None:
    busy = Intervals.union(work["start_ns"], work.select(END).to_series())
    pauses = int((busy.start[1:] - busy.end[:-1] > _HOUR_NS).sum())
    builder.warn(
        "stray_start",
        "Kernels lie more than an hour apart, and that pause fills the budget. Check for an edited or foreign row, "
        "or select a part with --between.",
        pauses,
    )


def _add_counters(counters: pl.DataFrame, builder: Builder) -> None:
    counters = counters.with_columns(device=DEVICE_NAME).drop_nulls(["value", "start_ns"])
    if not counters.height:
        return
    near = pl.col("start_ns").is_between(builder.earliest() - _HOUR_NS, builder.latest() + _HOUR_NS)
    kept = counters.filter(near)
    stray = counters.height - kept.height
    builder.warn(
        "stray_counters", f"{counted(stray, 'counter sample')} lie over an hour from all else: left out.", stray
    )
    used = kept.filter((pl.col("value") != 0).any().over("device", "name"))
    flat = kept.height - used.height
    builder.inform("zero_counters", f"{counted(flat, 'sample')} of counters that never leave zero: left out.", flat)
    known = pl.when(pl.col("device").is_in(list(builder.devices))).then("device")
    builder.counters(used.with_columns(device=known).sort("start_ns", maintain_order=True))


def _hint_at_the_folder(capture: Capture, builder: Builder) -> None:
    if capture.is_folder or capture.files("timeline", "database"):
        return
    richer = ("trace_view.json", "msprof_*.json", "msprof_*.db", "ascend_pytorch_profiler*.db", "step_trace_[0-9]*.csv")
    if beside := next((path for pattern in richer for path in capture.path.parent.glob(pattern)), None):
        builder.warn(
            "folder_gives_more",
            f"{beside.name} lies beside this file. Give their folder to replace estimates with its times.",
        )

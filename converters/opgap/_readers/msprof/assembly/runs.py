"""The runs of an msProf capture, from the best source that it has."""

import polars as pl

from opgap._model.builder import Builder
from opgap._model.columns import times
from opgap._model.distinct import distinct_rows
from opgap._model.frames import has_values, stack
from opgap._model.intervals import extents
from opgap._model.trace import conform
from opgap._readers.msprof.activity import DEVICE_NAME, RUNS, Activity
from opgap._readers.msprof.assembly.graphs import IN_GRAPH

_SAME_ITERATION_NS = 1000


def add_runs(
    iterations: pl.DataFrame, activities: list[Activity], kernels: pl.DataFrame, args: pl.DataFrame, builder: Builder
) -> pl.DataFrame:
    """Returns the kernels with a `run`, which is null unless a kernel's step number tells it."""
    steps = stack(activity.steps for activity in activities)
    executions = stack(activity.executions for activity in activities)
    kernel_steps = kernels["device", "start_ns", "dur_ns"].with_columns(step=_step_numbers(args))
    run: pl.Series | None = None
    if iterations.height:
        _add_iterations(iterations, builder)
    elif steps.height:
        run = _add_host_steps(steps, kernel_steps, builder)
    elif has_values(kernel_steps["step"]):
        run = _add_steps_of_kernels(kernel_steps, builder)
    elif executions.height:
        builder.spans(executions.drop("device"), kind="run", track="executions")
    return kernels.with_columns(run=pl.lit(run).cast(pl.Int32))


def _step_numbers(args: pl.DataFrame) -> pl.Expr:
    for name in ("step_id", "infer_id"):
        if name in args.columns and args[name].dtype.is_numeric():
            return pl.lit(args[name]).cast(pl.Int64, strict=False)
    return pl.lit(None, pl.Int64)


def _add_iterations(iterations: pl.DataFrame, builder: Builder) -> None:
    ordered = conform(iterations, RUNS).sort("device", "start_ns")
    # The table and the timeline both have each iteration, a few nanoseconds apart.
    is_repeat = (pl.col("start_ns").diff() < _SAME_ITERATION_NS) & (pl.col("name") == pl.col("name").shift())
    runs = ordered.filter(~is_repeat.over("device").fill_null(False)).with_columns(
        device=DEVICE_NAME, track=pl.format("model {}", "model").fill_null("iterations")
    )
    builder.spans(runs, kind="run")
    for (device,), device_runs in runs.group_by("device", maintain_order=True):
        builder.device(str(device))
        graph_runs = device_runs.filter(IN_GRAPH | pl.col("model").is_null())
        builder.evidence(str(device), "graph", *times(graph_runs), "measured")


def _add_host_steps(steps: pl.DataFrame, kernels: pl.DataFrame, builder: Builder) -> pl.Series:
    """Returns each kernel's run."""
    steps = steps.unique("name").sort("start_ns").with_row_index("run", 1)
    builder.spans(steps.drop("device"), kind="run", track="steps")
    numbered = steps.drop_nulls("step").unique("step")
    return kernels["step"].replace_strict(numbered["step"], numbered["run"], default=None, return_dtype=pl.Int32)


def _add_steps_of_kernels(kernels: pl.DataFrame, builder: Builder) -> pl.Series:
    """With only a step number on each kernel, a step lasts from its first kernel to its last. Returns their runs."""
    keys, which = distinct_rows(kernels["device", "step"])
    first, last = extents(which, keys.height, *times(kernels))
    steps = (
        keys.with_row_index("key")
        .with_columns(start_ns=first, dur_ns=last - first)
        .drop_nulls("step")
        .sort("device", "start_ns", "step")
        .with_columns(run=pl.int_range(1, pl.len() + 1).over("device"), name=pl.format("step {}", "step"))
    )
    builder.spans(steps.with_columns(device=DEVICE_NAME), kind="run", track="steps", basis="inferred")
    run_of_key = pl.repeat(None, keys.height, dtype=pl.Int32, eager=True).scatter(steps["key"], steps["run"])
    return run_of_key[pl.Series(which)]

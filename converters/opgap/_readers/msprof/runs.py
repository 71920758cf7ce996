"""The runs of an msProf capture, from the best source that it has."""

import polars as pl

from opgap._model.builder import Builder
from opgap._model.columns import times
from opgap._model.frames import stack
from opgap._model.trace import END, conform
from opgap._readers.msprof.activity import DEVICE_NAME, RUNS, Activity
from opgap._readers.msprof.graphs import IN_GRAPH

_SAME_ITERATION_NS = 1000


def add_runs(
    iterations: pl.DataFrame, activities: list[Activity], kernels: pl.DataFrame, builder: Builder
) -> pl.Series | None:
    """`kernels` has `device`, `step`, `start_ns` and `dur_ns`. Returns each kernel's run, where its step tells."""
    steps = stack(activity.steps for activity in activities)
    executions = stack(activity.executions for activity in activities)
    if iterations.height:
        _add_iterations(iterations, builder)
    elif steps.height:
        steps = steps.unique("name").sort("start_ns").with_row_index("run", 1)
        builder.spans(steps.drop("device"), kind="run", track="steps")
        known = steps.drop_nulls("step").unique("step")
        return kernels["step"].replace_strict(known["step"], known["run"], default=None, return_dtype=pl.Int32)
    elif kernels["step"].null_count() < kernels.height:
        return _add_steps_of_kernels(kernels, builder)
    elif executions.height:
        builder.spans(executions.drop("device"), kind="run", track="executions")
    return None


def _add_iterations(iterations: pl.DataFrame, builder: Builder) -> None:
    """The table and the timeline both have them, a few nanoseconds apart."""
    ordered = conform(iterations, RUNS).sort("device", "start_ns")
    repeat = (pl.col("start_ns").diff() < _SAME_ITERATION_NS) & (pl.col("name") == pl.col("name").shift())
    runs = ordered.filter(~repeat.over("device").fill_null(False)).with_columns(
        device=DEVICE_NAME, track=pl.format("model {}", "model").fill_null("iterations")
    )
    builder.spans(runs, kind="run")
    for (device,), own in runs.group_by("device", maintain_order=True):
        builder.device(str(device))
        graph = own.filter(IN_GRAPH | pl.col("model").is_null())
        builder.evidence(str(device), "graph", *times(graph), "measured")


def _add_steps_of_kernels(kernels: pl.DataFrame, builder: Builder) -> pl.Series:
    """With only a step number on each kernel, a step lasts from its first kernel to its last."""
    steps = (
        kernels.select("device", "step", "start_ns", "dur_ns")
        .drop_nulls("step")
        .group_by("device", "step")
        .agg(pl.col("start_ns").min(), dur_ns=END.max() - pl.col("start_ns").min())
        .sort("device", "start_ns", "step")
        .with_columns(run=pl.int_range(1, pl.len() + 1).over("device"), name=pl.format("step {}", "step"))
    )
    builder.spans(steps.with_columns(device=DEVICE_NAME), kind="run", track="steps", basis="inferred")
    key = pl.col("step") * 4096 + pl.col("device")
    return kernels.select(key.replace_strict(steps.select(key).to_series(), steps["run"], default=None)).to_series()

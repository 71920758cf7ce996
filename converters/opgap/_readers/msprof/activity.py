"""What a timeline, a database or `task_time` adds to the table of kernels."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from opgap._model.intervals import Ints
from opgap._model.trace import SPANS, TEXT

TASKS = {
    "row": pl.Int64(),  # by which `attach` finds the task's arguments
    "device": pl.Int32(),
    "stream": pl.Int32(),
    "track": TEXT,  # for what is not on a stream
    "kind": SPANS["kind"],
    "name": TEXT,
    "op_type": TEXT,
    "engine": TEXT,
    "start_ns": pl.Int64(),
    "dur_ns": pl.Int64(),
    "basis": TEXT,
    "model": pl.Int64(),  # the graph that it is part of, if any
    "task": pl.Int64(),  # its id on its stream
    "launch": pl.Int64(),  # the id of the host span that launched it
}
RUNS = {
    "device": pl.Int32(),  # null for a run timed on the host
    "name": pl.String(),
    "step": pl.Int64(),
    "model": pl.Int64(),
    "start_ns": pl.Int64(),
    "dur_ns": pl.Int64(),
}
COUNTERS = {"device": pl.Int32(), "name": TEXT, "unit": TEXT, "start_ns": pl.Int64(), "value": pl.Float64()}
DEVICE_NAME = "NPU " + pl.col("device").cast(pl.String)


@dataclass
class Activity:
    """Device tasks that are not spans yet, as the table of kernels may know them better. Host spans are."""

    tasks: pl.DataFrame
    attach: Callable[[pl.Series, Ints], None]  # gives these rows' arguments to these spans
    iterations: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=RUNS))
    steps: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=RUNS))
    executions: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=RUNS))
    counters: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=COUNTERS))
    highest_rank: int | None = None
    cut_off: bool = False


def highest_rank(*ranks: pl.Series) -> int | None:
    """Of the peers that collectives name. "No peer" is spelt as a huge number."""
    real = [int(top) for column in ranks if isinstance(top := column.filter(column < 2**31 - 1).max(), int)]
    return max(real, default=None)


def model_executions(calls: pl.DataFrame) -> pl.DataFrame:
    return calls.filter(pl.col("name").is_in(["Model@ModelExecute", "ModelExecute"])).select(
        "name", "start_ns", "dur_ns"
    )


def launch_by_connection(calls: pl.DataFrame, connection: pl.Series) -> pl.DataFrame:
    """`connection` and `launch`, a call's span. Where several calls share an id, the launch proper is the one."""
    linked = calls.select("name", "start_ns", launch="span", connection=connection).filter(pl.col("connection") >= 0)
    ranked = linked.sort(pl.col("name") == "Node@launch", "start_ns", maintain_order=True)
    return ranked.unique("connection", keep="last").select("connection", "launch")

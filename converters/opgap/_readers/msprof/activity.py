"""What the readers of each form hand to the assembly: device tasks, runs and counters."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from opgap._model.intervals import Ints
from opgap._model.trace import SPANS, TEXT

TASKS = {
    "row": pl.Int64(),  # by which `Activity.add_arguments` finds the task's arguments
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
CALLS = {
    "span": pl.Int64(),
    "name": TEXT,
    "track": TEXT,  # its thread
    "connection": pl.Int64(),
    "start_ns": pl.Int64(),
    "dur_ns": pl.Int64(),
}
COUNTERS = {"device": pl.Int32(), "name": TEXT, "unit": TEXT, "start_ns": pl.Int64(), "value": pl.Float64()}
DEVICE_NAME = "NPU " + pl.col("device").cast(pl.String)
UNNAMED = "(unnamed)"

_NO_PEER = 2**31 - 1  # a collective without a peer gives this rank, or a larger one


@dataclass
class Activity:
    """What a timeline, a database or `task_time` adds to the table of kernels.

    Its host calls are in the builder already. Its tasks are not, because the table of kernels may repeat them.
    """

    tasks: pl.DataFrame
    add_arguments: Callable[[pl.Series, Ints], None]  # gives these rows' arguments to these spans
    calls: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CALLS))
    iterations: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=RUNS))
    steps: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=RUNS))
    executions: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=RUNS))
    counters: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=COUNTERS))
    highest_rank: int | None = None
    device: int | None = None  # the one that its files are of, if they say so
    cut_off: bool = False


def highest_rank(*peers: pl.Series) -> int | None:
    """The highest rank among the peers that collectives name."""
    highest = [ranks.filter(ranks < _NO_PEER).max() for ranks in peers]
    return max((rank for rank in highest if isinstance(rank, int)), default=None)


def model_executions(calls: pl.DataFrame) -> pl.DataFrame:
    executions = calls.filter(pl.col("name").is_in(["Model@ModelExecute", "ModelExecute"]))
    return executions["name", "start_ns", "dur_ns"]


def launch_by_connection(calls: pl.DataFrame, connection: pl.Series) -> pl.DataFrame:
    """Each `connection` id, with the span of its call as `launch`. Of calls that share an id, Node@launch wins."""
    linked = calls.select("name", "start_ns", launch="span", connection=connection).filter(pl.col("connection") >= 0)
    ranked = linked.sort(pl.col("name") == "Node@launch", "start_ns", maintain_order=True)
    return ranked.unique("connection", keep="last")["connection", "launch"]

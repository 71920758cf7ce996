"""Tasks that belong to a graph: when each replay ran, and which call launched it."""

import polars as pl

from opgap._model.builder import Builder
from opgap._model.frames import has_values
from opgap._model.trace import END
from opgap._model.vocabulary import WORK
from opgap._readers.msprof.activity import DEVICE_NAME

# The id 4294967295 means "no model". A spreadsheet leaves it as 4.29E+09.
_MAX_MODEL_ID = 4_250_000_000
IN_GRAPH = pl.col("model").is_between(0, _MAX_MODEL_ID).fill_null(False)

_GRAPH_STREAM = ("device", "model", "stream")
_IS_REPLAYED = IN_GRAPH & pl.col("kind").is_in(WORK)
# On one stream, task ids rise through a replay and start again in the next.
_ID_RESTARTS = pl.col("task").diff() <= 0


def _has_replays(tasks: pl.DataFrame) -> bool:
    return bool(tasks.select(_IS_REPLAYED.any()).item())


def note_replays(tasks: pl.DataFrame, builder: Builder) -> None:
    """States that the time within each replay is a graph's."""
    if not _has_replays(tasks):
        return
    graph = ["device", "model"]
    rows = tasks.select(*graph, "kind", "stream", "task", "start_ns", "dur_ns").filter(_IS_REPLAYED).drop_nulls("task")
    if not rows.height:
        return
    # Only the busiest stream: a side stream's first task could be mistaken for the last of the replay before.
    busiest_stream = pl.col("stream").mode().min().over(graph)
    rows = rows.filter(pl.col("stream") == busiest_stream).sort("start_ns")
    replay = _ID_RESTARTS.fill_null(False).cum_sum().over(graph).alias("replay")
    replays = rows.group_by(*graph, replay).agg(start=pl.col("start_ns").min(), end=END.max()).sort("start")
    for (device,), device_replays in replays.group_by(DEVICE_NAME.alias("name"), maintain_order=True):
        builder.evidence(device, "graph", device_replays["start"], device_replays["end"], "inferred")


def _no_stretches(tasks: pl.DataFrame) -> pl.DataFrame:
    none = tasks["start_ns"].clear()
    return pl.DataFrame([tasks["device"].clear(), none.alias("start"), none.alias("end")])


def holes_in_replays(tasks: pl.DataFrame, until: int) -> pl.DataFrame:
    """`device`, `start` and `end` of each stretch in which a replay lacks kernels that its fullest twin has."""
    if not _has_replays(tasks):
        return _no_stretches(tasks)
    rows = _numbered_replays(tasks)
    size = pl.len().over(*_GRAPH_STREAM, "replay")
    rows = rows.with_columns(size=size).with_columns(full_size=pl.max("size").over(_GRAPH_STREAM))
    rows = rows.filter((pl.col("size") < pl.col("full_size")).any().over(_GRAPH_STREAM))
    fullest_replay = pl.col("replay").get(pl.col("size").arg_max()).over(_GRAPH_STREAM)
    fullest = rows.filter(pl.col("replay") == fullest_replay).select(
        *_GRAPH_STREAM, "task", "name", position=pl.int_range(pl.len()).over(_GRAPH_STREAM)
    )
    rows = rows.join(fullest, on=[*_GRAPH_STREAM, "task", "name"], how="left", maintain_order="left")
    # Replays with kernels that the fullest lacks take other branches, so they are not its twins.
    twins = rows.filter(pl.col("position").is_not_null().all().over(_GRAPH_STREAM))
    twins = twins.with_columns(
        expected=(pl.col("position") + 1) % pl.col("full_size"),
        following=pl.col("position").shift(-1, fill_value=0).over(_GRAPH_STREAM),
        end=pl.col("start_ns").shift(-1, fill_value=until).over(_GRAPH_STREAM),
    )
    holes = twins.filter(pl.col("following") != pl.col("expected")).select("device", start=END, end="end")
    return holes.filter(pl.col("end") > pl.col("start"))


def _numbered_replays(tasks: pl.DataFrame) -> pl.DataFrame:
    """The replayed tasks in order of time, each with the number of its `replay` on its stream."""
    rows = tasks.select(*_GRAPH_STREAM, "kind", "task", "name", "start_ns", "dur_ns").filter(_IS_REPLAYED)
    rows = rows.drop_nulls(["stream", "task"]).sort("start_ns")
    # The parts of a fused task share its id. They differ by name, or run at the same time.
    differs_or_overlaps = (pl.col("name") != pl.col("name").shift()) | (pl.col("start_ns") < END.shift())
    is_further_part = (pl.col("task").diff() == 0) & differs_or_overlaps
    rows = rows.filter(~is_further_part.fill_null(False).over(_GRAPH_STREAM))
    return rows.with_columns(replay=_ID_RESTARTS.fill_null(False).cum_sum().over(_GRAPH_STREAM))


def empty_replays(tasks: pl.DataFrame, until: int) -> pl.DataFrame:
    """`device`, `start` and `end` of each execution of a graph that no work follows before the next on its stream."""
    is_execute = tasks["name"] == "MODEL_EXECUTE"
    if not is_execute.any():
        return _no_stretches(tasks)
    executes = tasks.filter(is_execute).sort("start_ns")
    next_execute = pl.col("start_ns").shift(-1, fill_value=until).over("device", "stream")
    executes = executes.select("device", start="start_ns", end=next_execute)
    work = tasks.filter(pl.col("kind").is_in(WORK))["device", "start_ns"].sort("start_ns")
    executes = executes.join_asof(
        work, left_on="start", right_on="start_ns", by="device", strategy="forward", check_sortedness=False
    )
    return executes.filter(pl.col("start_ns").fill_null(until) >= pl.col("end")).drop("start_ns")


def with_replay_launches(tasks: pl.DataFrame, builder: Builder) -> pl.DataFrame:
    """Every replay of a task names the call that once put it in the graph, which says nothing of this replay.

    Its real launch is the call behind the MODEL_EXECUTE task before its replay. Without one, a reused launch is
    dropped. A model whose kernels the host launches one by one keeps those launches.
    """
    if not has_values(tasks["launch"]) or not _has_replays(tasks):
        return tasks
    rows = _with_execute_calls(tasks)
    # The parts of a fused task share its id and its launch, and differ by name.
    part_name = pl.when(pl.col("task").is_not_null()).then("name")
    is_used_once = pl.len().over("launch", "stream", "task", part_name) == 1
    starts = builder.starts()
    is_after_execute = pl.lit(starts.gather(rows["launch"]) > starts.gather(rows["execute"])).fill_null(True)
    own_launch = pl.when(is_used_once & is_after_execute).then("launch")
    launches = rows.select(pl.coalesce(own_launch, "execute")).to_series()
    return tasks.with_columns(tasks["launch"].clone().scatter(rows["position"], launches))


def _with_execute_calls(tasks: pl.DataFrame) -> pl.DataFrame:
    """The replayed tasks, with their `position` among all, and as `execute` the call that started their replay."""
    executes = tasks.filter(pl.col("name") == "MODEL_EXECUTE")
    executes = executes.select("device", replay_start="start_ns", execute="launch").sort("replay_start")
    # Matched by the start of the replay, not of the task, since another graph may be executed while this one runs.
    replay_start = pl.when(_ID_RESTARTS.fill_null(True)).then("start_ns").forward_fill()
    return (
        tasks.with_row_index("position")
        .filter(_IS_REPLAYED)
        .sort("start_ns")
        .with_columns(replay_start=replay_start.over("device", "model", "stream"))
        .sort("replay_start")
        .join_asof(executes, on="replay_start", by="device", check_sortedness=False)
    )

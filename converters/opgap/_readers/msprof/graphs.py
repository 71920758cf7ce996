"""Tasks that belong to a graph: when each replay ran, and which call launched it."""

import polars as pl

from opgap._model.builder import Builder
from opgap._model.trace import END
from opgap._model.vocabulary import WORK

# The id 4294967295 means "no model". A spreadsheet leaves it as 4.29E+09.
IN_GRAPH = pl.col("model").is_between(0, 4_250_000_000).fill_null(False)
_IS_REPLAYED = IN_GRAPH & pl.col("kind").is_in(WORK)


def note_replays(tasks: pl.DataFrame, builder: Builder) -> None:
    """Task ids rise through one replay, and start again in the next."""
    model = ["device", "model"]
    rows = tasks.select(*model, "kind", "stream", "task", "start_ns", "dur_ns").filter(_IS_REPLAYED).drop_nulls("task")
    # Only the busiest stream: a side stream's first task could be mistaken for the last of the replay before.
    busiest = rows.filter(pl.col("stream") == pl.col("stream").mode().min().over(model)).sort("start_ns")
    restart = (pl.col("task").diff() <= 0).fill_null(False).cum_sum().over(model)
    replays = busiest.group_by(*model, restart.alias("replay")).agg(start=pl.col("start_ns").min(), end=END.max())
    for (device,), own in replays.sort("start").group_by("device", maintain_order=True):
        builder.evidence(f"NPU {device}", "graph", own["start"], own["end"], "inferred")


def with_replay_launches(tasks: pl.DataFrame) -> pl.DataFrame:
    """Every replay of a task names the call that once put it in the graph, which says nothing of this replay.

    Its real launch is the call behind the MODEL_EXECUTE task before it. Without one, a reused launch is dropped.
    """
    if tasks["launch"].null_count() == tasks.height or not tasks.select(_IS_REPLAYED.any()).item():
        return tasks
    executes = tasks.filter(pl.col("name") == "MODEL_EXECUTE").select("device", "start_ns", "stream", "launch")
    before = (
        tasks.select("device", "start_ns")
        .with_row_index("position")
        .sort("start_ns")
        .join_asof(executes.sort("start_ns"), on="start_ns", by="device", check_sortedness=False)
        .sort("position")
    )
    # A graph runs on streams of its own. What follows on the caller's stream was launched by the host.
    replay = pl.when(pl.col("stream").ne_missing(before["stream"])).then(before["launch"])
    once = pl.when(pl.len().over("launch", "stream", "task", "name") == 1).then("launch")
    return tasks.with_columns(launch=pl.when(_IS_REPLAYED).then(pl.coalesce(replay, once)).otherwise("launch"))

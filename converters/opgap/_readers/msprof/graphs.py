"""Tasks that belong to a graph: when each replay ran, and which call launched it."""

import polars as pl

from opgap._model.builder import Builder
from opgap._model.trace import END
from opgap._model.vocabulary import WORK
from opgap._readers.msprof.activity import DEVICE_NAME

# The id 4294967295 means "no model". A spreadsheet leaves it as 4.29E+09.
IN_GRAPH = pl.col("model").is_between(0, 4_250_000_000).fill_null(False)
_RESTARTS = pl.col("task").diff() <= 0
_IS_REPLAYED = IN_GRAPH & pl.col("kind").is_in(WORK)


def note_replays(tasks: pl.DataFrame, builder: Builder) -> None:
    """Task ids rise through one replay, and start again in the next."""
    model = ["device", "model"]
    rows = tasks.select(*model, "kind", "stream", "task", "start_ns", "dur_ns").filter(_IS_REPLAYED).drop_nulls("task")
    # Only the busiest stream: a side stream's first task could be mistaken for the last of the replay before.
    busiest = rows.filter(pl.col("stream") == pl.col("stream").mode().min().over(model)).sort("start_ns")
    restart = _RESTARTS.fill_null(False).cum_sum().over(model)
    replays = busiest.group_by(*model, restart.alias("replay")).agg(start=pl.col("start_ns").min(), end=END.max())
    for (device,), own in replays.sort("start").group_by(DEVICE_NAME.alias("name"), maintain_order=True):
        builder.evidence(device, "graph", own["start"], own["end"], "inferred")


def with_replay_launches(tasks: pl.DataFrame, builder: Builder) -> pl.DataFrame:
    """Every replay of a task names the call that once put it in the graph, which says nothing of this replay.

    Its real launch is the call behind the MODEL_EXECUTE task before its replay. Without one, a reused launch is
    dropped. A model whose kernels the host launches one by one keeps those launches.
    """
    if tasks["launch"].null_count() == tasks.height or not tasks.select(_IS_REPLAYED.any()).item():
        return tasks
    executes = tasks.filter(pl.col("name") == "MODEL_EXECUTE").select("device", begun="start_ns", execute="launch")
    lane = ["device", "model", "stream"]
    # By the start of a replay on the task's stream, since another graph may be executed while this one runs.
    rows = (
        tasks.with_row_index("position")
        .filter(_IS_REPLAYED)
        .sort("start_ns")
        .with_columns(begun=pl.when(_RESTARTS.fill_null(True)).then("start_ns").forward_fill().over(lane))
        .sort("begun")
        .join_asof(executes.sort("begun"), on="begun", by="device", check_sortedness=False)
    )
    starts = builder.starts()
    subtask = pl.when(pl.col("task").is_not_null()).then("name")
    once = pl.len().over("launch", "stream", "task", subtask) == 1
    fresh = once & pl.lit(starts.gather(rows["launch"]) > starts.gather(rows["execute"])).fill_null(True)
    launch = rows.select(pl.coalesce(pl.when(fresh).then("launch"), "execute")).to_series()
    return tasks.with_columns(tasks["launch"].clone().scatter(rows["position"], launch))

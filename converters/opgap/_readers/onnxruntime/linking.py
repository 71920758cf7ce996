"""Finds the node behind each event from a device."""

import polars as pl

_FOUND = ["span", "device", "engine", "node_start", "node_name"]


def linked_to_nodes(
    events: pl.DataFrame, nodes: pl.DataFrame, runs: pl.DataFrame, replays: pl.DataFrame
) -> pl.DataFrame:
    """Each event with its node's `span`, `device`, `engine`, `node_start` and `node_name`, where it has one."""
    nodes = nodes.with_columns(node_name="node")
    from_webgpu = pl.col("program").is_not_null()
    appended = from_webgpu | pl.col("call").is_not_null()
    # In-tree CUDA and ROCm: a kernel stands after its node, which it names from release 1.14 on.
    named = events.filter(~appended, pl.col("node").is_not_null()).join_asof(
        nodes.drop("node_type"), on="line", by="node", check_sortedness=False
    )
    unnamed = (
        events.filter(~appended, pl.col("node").is_null())
        .join_asof(nodes.drop("node"), on="line", check_sortedness=False)
        .with_columns(pl.when(pl.col("op_type") == pl.col("node_type")).then(pl.col(_FOUND)))
    )
    late = events.filter(appended)
    found = _in_turn(late, nodes)
    if replays.height and late.select(from_webgpu.any()).item():
        # A run without nodes is a replay only if the events fit that.
        replayed = _in_turn(late, _with_replayed(nodes, runs, replays))
        found = min(replayed, found, key=lambda linked: linked["node_start"].null_count())
    parts = named, unnamed, found
    return pl.concat(part.select(*events.columns, *_FOUND) for part in parts).sort("row")


def _with_replayed(nodes: pl.DataFrame, runs: pl.DataFrame, replays: pl.DataFrame) -> pl.DataFrame:
    """A replay repeats the nodes of the run that captured them, but the host calls none: they have no span."""
    first_replay = replays["start_ns"][0]
    captured_from = runs.filter(pl.col("start_ns") < first_replay)["start_ns"].last() or 0
    captured = nodes.filter(pl.col("node_start").is_between(captured_from, first_replay))
    again = replays.select(node_start="start_ns").join(
        captured.drop("node_start", "span"), how="cross", maintain_order="left_right"
    )
    return pl.concat([nodes, again], how="diagonal").sort("node_start", maintain_order=True)


def _in_turn(events: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    """Appended events come in their nodes' order: the k-th burst under a name belongs to that node's k-th call."""
    if (events["node"] == "").any():
        # The host calls a node without a name `<type>_<index>`, and WebGPU calls it nothing. So both go by type.
        generated = pl.col("node").str.replace(r"_\d+$", "") == pl.col("node_type")
        generated &= ~pl.col("node").is_in(events["node"].unique().implode())
        nodes = nodes.with_columns(node=pl.when(generated).then("&" + pl.col("node_type")).otherwise("node"))
        events = events.with_columns(node=pl.when(node="").then("&" + pl.col("op_type")).otherwise("node"))
    position, count = pl.int_range(pl.len()).over("node"), pl.len().over("node").cast(pl.Int64)
    calls = nodes.with_columns(turn=position, calls=count)
    burst = pl.col("burst").rank("dense").over("node").cast(pl.Int64) - 1
    return (
        events.with_columns(burst=pl.struct("node", "call").rle_id())
        .join(calls.select("node", "calls").unique(), on="node", how="left", maintain_order="left")
        .with_columns(burst=burst, count=count, position=position)
        .with_columns(
            turn=pl.when(pl.col("burst").max().over("node") + 1 == pl.col("calls"))
            .then("burst")
            .when(pl.col("count") % pl.col("calls") == 0)
            .then(pl.col("position") * pl.col("calls") // pl.col("count"))
        )
        .join(calls.select("node", "turn", *_FOUND), on=["node", "turn"], how="left", maintain_order="left")
        .with_columns(node=pl.coalesce("node_name", pl.col("node").str.replace("^&.*", "")))
    )

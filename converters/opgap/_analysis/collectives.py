"""Matches the collectives of several devices: to line up their clocks, and to see who arrives last."""

import polars as pl

from opgap._model import units
from opgap._model.summary import Arrival, Collectives
from opgap._model.trace import END, TEXT, Trace
from opgap._model.vocabulary import counted

# The k-th call of a name is the same collective on every rank that calls that name equally often.
KEY = ["name", "turn", "calls"]


def collectives_of(trace: Trace) -> pl.DataFrame:
    """`source`, `device`, `start` and `end` of each, under the key that its peers share."""
    rows = trace.spans.filter(pl.col("kind") == "communication").sort("start_ns")
    return rows.select(
        "source",
        "device",
        "name",
        turn=pl.int_range(pl.len()).over("device", "name"),
        calls=pl.len().over("device", "name"),
        start="start_ns",
        end=END,
    )


def _unix_origins(trace: Trace) -> dict[str, int]:
    """One source without a clock keeps a whole merge from aligning by clock, but the others still share theirs."""
    unix = {s.label: s.origin_ns for s in trace.sources if s.clock == "unix" and s.origin_ns is not None}
    if trace.alignment is None or len(unix) == len(trace.sources):
        return {}
    # The sources of an earlier merge may have had their clocks corrected, which their origins do not show.
    return {label: origin for label, origin in unix.items() if label in trace.alignment.shifts_ns}


def _on_their_clocks(trace: Trace) -> pl.DataFrame:
    """Times can be compared within one `clock`. `lead` was added to them to put them on it."""
    shared = len(trace.sources) == 1 or (trace.alignment is not None and trace.alignment.shared_clock)
    unix = {} if shared else _unix_origins(trace)
    zero = min(unix.values(), default=0)
    clocks = pl.DataFrame(
        [
            (s.label, "" if shared or s.label in unix else s.label, unix.get(s.label, zero) - zero)
            for s in trace.sources
        ],
        {"source": TEXT, "clock": pl.String, "lead": pl.Int64},
        orient="row",
    )
    return collectives_of(trace).join(clocks, on="source").with_columns(pl.col("start", "end") + pl.col("lead"))


def last_arrivals(trace: Trace) -> Collectives | None:
    if len(trace.devices) < 2:
        return None
    key = [*KEY, "clock"]
    # Ranks leave a collective together. Calls that never overlap are of other jobs, or their clocks disagree.
    together = (pl.len().over(key) > 1) & (pl.col("start").max().over(key) < pl.col("end").min().over(key))
    calls = _on_their_clocks(trace).filter(together).sort("start", "device")
    if not calls.height:
        return None
    each = calls.group_by(key, maintain_order=True).agg(
        device=pl.col("device").last(),
        since=pl.col("start").slice(-2, 1).first() - pl.col("lead").last(),
        until=(pl.col("start") - pl.col("lead")).last(),
    )
    delay = pl.col("until") - pl.col("since")
    rows = each.group_by("device").agg(
        last=pl.len(),
        delay_ns=delay.sum(),
        start_ns=pl.col("since").get(delay.arg_max()).clip(0),
        end_ns=pl.col("until").get(delay.arg_max()),
    )
    arrivals = [
        Arrival(**row) for row in rows.sort("delay_ns", "device", descending=[True, False]).iter_rows(named=True)
    ]
    given = calls["device"].n_unique()
    world = max((source.world_size or 0 for source in trace.sources), default=0) or None
    worst = arrivals[0]
    if not worst.delay_ns:
        return None
    message = (
        f"Of the {given} ranks given, {worst.device} held the others up longest: "
        f"it was last to arrive at {worst.last:,} of "
        f"{counted(each.height, 'collective')}, by {units.duration(worst.delay_ns)} in all."
    )
    if world is None:
        message += " The captures do not say whether the job has other ranks."
    elif world > given:  # it may be only the highest rank that a capture names
        message += f" These are {given} of {world} ranks that the captures tell of: another may have been later."
    return Collectives(matched=each.height, ranks_given=given, world_size=world, arrivals=arrivals, message=message)

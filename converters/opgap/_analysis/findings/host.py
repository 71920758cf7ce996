"""Findings about time in which the device waits for the host: in its runs, or between them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from opgap._analysis.budget import by_kind
from opgap._analysis.findings import thresholds
from opgap._analysis.findings.context import Candidate, FindingContext, short
from opgap._analysis.findings.host_reasons import (
    extent,
    longest_stall,
    main_activity,
    overhead_reason,
    with_stalls,
    without_a_core,
)
from opgap._analysis.host_time import HostTime
from opgap._model import units
from opgap._model.vocabulary import KIND_TITLES, WORK

_CAUSE = pl.col("cause")


def _recurring_overhead(context: FindingContext) -> HostTime:
    """Without profiling, and without warm-up and changed shapes, which have findings of their own."""
    conditions = [~_CAUSE.is_in(["between_runs", "warmup", "shape_change"]), pl.col("activity") != "profiler"]
    if context.run_count:
        conditions.append(pl.col("run").is_in(context.runs.number[context.steady].tolist()))
    time = context.analysis.host_time.where(*conditions)
    if context.device.profiler_in_gaps:
        # The profiler's cost varies, so what it leaves of a short gap may be its own too.
        length = pl.lit(pl.Series(context.analysis.arrays.dur[time.pieces["gap"].to_numpy()]))
        time = time.where((_CAUSE != "dispatch") | (length > thresholds.PROFILER_NOISE_NS))
    return time


def _allowed(context: FindingContext, overhead_ns: int) -> int:
    """No more than an unprofiled run leaves beside its work."""
    unprofiled = context.analysis.source.unprofiled_ns
    if not unprofiled or not context.run_count:
        return overhead_ns
    work = sum(context.parts.get(kind, 0) for kind in WORK)
    return min(overhead_ns, max(round(np.median(unprofiled)) * context.run_count - work, 0))


def _is_large(context: FindingContext, overhead_ns: int) -> bool:
    floor = thresholds.HOST_FLOOR_NS * max(context.run_count, 1)
    return overhead_ns >= max(thresholds.HOST_SHARE * context.time, floor)


def _only_a_latency(context: FindingContext) -> bool:
    """Its operators' times and its latency are not of one and the same inference."""
    return context.device.means or context.analysis.source.stated_latency is not None


def host_bound(context: FindingContext) -> Iterator[Candidate]:
    time = _recurring_overhead(context)
    overhead = _allowed(context, time.total_ns)
    if _only_a_latency(context) or not _is_large(context, overhead):
        return
    time = with_stalls(time)
    longest = longest_stall(time).total_ns
    if context.run_count > 1 and time.total_ns - longest < thresholds.HOST_REST_SHARE * (context.time - longest):
        return  # one hiccup, not the rule
    reason = overhead_reason(context, time)
    is_guess = any(context.budget.estimated.get(cause) for cause in reason.time.pieces["cause"].unique())
    mark = units.tilde(is_guess)
    share = units.share(overhead, context.time)
    message = f"Host overhead is {mark}{share} of {context.scope} ({mark}{context.each(overhead)})"
    if overhead < time.total_ns:
        message += ", which is all that an unprofiled run leaves room for"
    elif context.analysis.host_time.where(pl.col("activity") == "profiler", _CAUSE != "profiler").total_ns:
        message += ", without the profiler's own time"  # which the budget does not set apart here
    message += f". {reason.sentence}"
    if not context.run_count and reason.topic != "start-up":
        message += " With no runs marked, start-up and pauses between inferences count too."
    yield context.finding(
        "host-bound",
        message,
        reason.time.total_ns * overhead / time.total_ns,
        extent(longest_stall(reason.time)),
        topic=reason.topic,
        subject=reason.subject,
        recurs=reason.recurs,
        estimated=is_guess or reason.time.is_sampled,
    )


def unexplained_latency(context: FindingContext) -> Iterator[Candidate]:
    rest = context.parts.get("unattributed", 0)
    if not _only_a_latency(context) or not _is_large(context, rest):
        return
    stated = context.analysis.source.stated_latency
    reasons = [
        "warm-up",
        "a new input shape, which the runtime prepares for outside its nodes",
        "bodies of If or Loop nodes that the counters leave out",
        "real time on the host",
    ]
    if stated is None or stated.mean_ns is None:
        reasons.insert(0, "a longer input in the timed inference than in the mean one")
    causes = context.advice.get("unexplained-causes") or f"It may be {'; '.join(reasons[:-1])}; or {reasons[-1]}."
    message = (
        f"The nodes leave ~{context.each(rest)} of the latency unexplained (~{units.share(rest, context.time)}). "
        f"Their times are not those of one timed inference alone, so they cannot tell why. {causes}"
    )
    topic = "unexplained-in-recording" if context.device.host_times else "unexplained-latency"
    where = context.longest(context.gaps("unattributed"))
    yield context.finding("unexplained-latency", message, rest, where, topic=topic, estimated=True)


def starved(context: FindingContext) -> Iterator[Candidate]:
    real = ~context.analysis.empty
    if not context.run_count or real.sum() < 2:
        return
    # What precedes the first run, or follows the last, keeps no run waiting.
    is_inside = pl.col("start_ns").is_between(int(context.runs.start[real][0]), int(context.runs.start[real][-1]))
    time = context.analysis.host_time.where(_CAUSE == "between_runs", pl.col("activity") != "profiler", is_inside)
    idle, window = time.total_ns, context.budget.window_ns
    if idle < max(thresholds.STARVED_SHARE * window, thresholds.STARVED_FLOOR_NS):
        return
    time = with_stalls(time)
    reason = main_activity(context, time)
    is_guess = bool(context.budget.estimated.get("between_runs"))
    message = (
        f"The device sits idle between runs for {units.tilde(is_guess)}{units.duration(idle)}, "
        f"{units.share(idle, window)} of the window. {reason.sentence}"
    )
    if reason.topic == "user-code" and reason.time.is_sampled:
        message = (
            f"~{units.share(reason.time.total_ns, window)} of the loop is {short(reason.subject)}, going by samples "
            f"(~{units.duration(reason.time.total_ns)}). The device sits idle between runs for "
            f"{units.duration(idle)}, {units.share(idle, window)} of the window."
        )
    unscheduled = without_a_core(context, time)
    if unscheduled:
        reason = unscheduled
        message += f" {reason.sentence}"
    longest = longest_stall(time)
    others = time.where(pl.col("stall") != longest.pieces["stall"][0])
    recurs = others.total_ns > 0 and 2 * longest_stall(others).total_ns > longest.total_ns
    if real.sum() > 3 and 2 * longest.total_ns > idle and not recurs:
        message += f" Most of it is one pause of {units.duration(longest.total_ns)}, which does not recur."
    if reason.topic == "starved":
        message += f" {_one_run_beside_the_whole(context)}"
    yield context.finding(
        "starved",
        message,
        reason.time.total_ns,
        extent(longest_stall(reason.time)),
        topic=reason.topic,
        subject=reason.subject,
        recurs=False,
        estimated=is_guess or reason.time.is_sampled,
    )


def _one_run_beside_the_whole(context: FindingContext) -> str:
    budget = context.budget
    steady = np.flatnonzero(context.steady)
    usual = steady[np.argsort(budget.run_windows[steady])[len(steady) // 2]]
    alone = {part: int(times[usual]) for part, times in budget.by_run.items()}
    return f"Run {budget.runs.number[usual]} alone is {_shares(alone)}; the whole is {_shares(budget.total)}."


def _shares(parts: dict[str, int]) -> str:
    kinds = by_kind(parts)
    whole = sum(kinds.values())
    visible = {kind: time for kind, time in kinds.items() if time >= whole / 200}
    return ", ".join(f"{units.share(time, whole)} {KIND_TITLES[kind].lower()}" for kind, time in visible.items())

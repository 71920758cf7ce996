"""The rules that name a device's time without work. Each yields claims; the first claim on a moment wins.

docs/gaps.md states the same rules in the same order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opgap._analysis.device_timeline import DeviceTimeline
from opgap._model.intervals import ALWAYS, NEVER, NOTHING, Intervals
from opgap._model.trace import source_of
from opgap._model.vocabulary import PROFILER_SAMPLE, STATED_CAUSES

QUEUE_GAP_NS = 5_000  # with no link, a gap up to this long is taken for the device's own
LONG_WAIT_NS = 1_000_000  # a device does not take this long to start work that it has been given
DISPATCH_NS = 1_000  # what a runtime needs between two operators when no profiler is on


class Claim(NamedTuple):
    cause: str
    basis: str
    time: Intervals
    is_long_wait: bool = False  # it draws a warning


def label(timeline: DeviceTimeline, others: list[DeviceTimeline], given: Intervals) -> Iterator[Claim]:
    """Pieces that exactly cover the device's gaps, less those `given`. `others` are its source's other devices."""
    left = timeline.gaps - given
    for rule in (_stated, _unobserved, _between_runs, _other_device, _run_edges, _launches, _on_the_host, _no_link):
        if not len(left):
            return
        for claim in rule(timeline, others, left):
            taken, left = left.split(claim.time)
            if len(taken):
                yield claim._replace(time=taken)


def _stated(timeline: DeviceTimeline, _others: list[DeviceTimeline], _left: Intervals) -> Iterator[Claim]:
    for cause in STATED_CAUSES:
        yield from (Claim(cause, basis, time) for basis, time in timeline.stated(cause))


def _unobserved(timeline: DeviceTimeline, others: list[DeviceTimeline], _left: Intervals) -> Iterator[Claim]:
    if timeline.device.cut_ns is not None:
        yield Claim("truncated", "inferred", Intervals.of([timeline.device.cut_ns], [NEVER]))
    yield Claim("no_device_events", "inferred", timeline.unobserved)
    empty = ~timeline.has_work
    for other in others:
        if timeline.runs.on_host and other.runs.on_host:
            empty &= ~other.has_work
    yield Claim("no_device_events", "inferred", timeline.runs.time(empty))


def _between_runs(timeline: DeviceTimeline, _others: list[DeviceTimeline], _left: Intervals) -> Iterator[Claim]:
    runs = timeline.runs
    if not len(runs):
        return
    outside = ALWAYS - runs.time()
    if not runs.on_host:
        # Marks from the device say nothing of work that they do not cover, such as eager kernels beside a graph.
        run = np.append(timeline.arrays.run, -1)
        outside -= timeline.gaps.where((run[timeline.before] == 0) & (run[timeline.after] == 0))
    yield Claim("between_runs", "estimated" if runs.are_estimates else "inferred", outside)


def _other_device(timeline: DeviceTimeline, others: list[DeviceTimeline], _left: Intervals) -> Iterator[Claim]:
    if timeline.device.is_host:
        for other in others:
            yield Claim(
                "other_device", _basis(other), other.unobserved | other.arrays.time(np.append(other.work, other.nodes))
            )
    # A run that is left now and has no work here had it elsewhere.
    yield Claim(
        "other_device", "inferred", timeline.runs.time(~timeline.has_work) - timeline.runs.time(timeline.has_work)
    )


def _run_edges(timeline: DeviceTimeline, others: list[DeviceTimeline], _left: Intervals) -> Iterator[Claim]:
    runs = timeline.runs
    if not runs.on_host or not len(runs):
        return
    first, last = timeline.first, timeline.last
    for one in [timeline, *(other for other in others if timeline.device.is_host and other.runs.on_host)]:
        launched = np.append(one.nodes, one.launches)
        first = np.minimum(np.minimum(first, one.first), runs.extent(timeline.arrays, launched)[0])
        last = np.maximum(last, one.last)
    real = timeline.has_work
    yield Claim("setup", "inferred", Intervals.union(runs.begin[real], first[real]))
    yield Claim("teardown", _basis(timeline), Intervals.union(last[real], runs.end[real]))


def _launches(timeline: DeviceTimeline, others: list[DeviceTimeline], left: Intervals) -> Iterator[Claim]:
    queued = NOTHING
    if timeline.trace.links.height:
        launch = timeline.launch_of[timeline.after]
        linked = timeline.gaps.where(launch >= 0)
        returned = np.clip(timeline.arrays.end(launch[launch >= 0]), linked.start, linked.end)
        yield Claim("launch", _basis(timeline), Intervals.of(linked.start, returned))
        queued = Intervals.of(returned, linked.end)
    if timeline.device.batched_launches:
        in_operators = timeline.arrays.time(timeline.nodes)
        yield Claim("launch", _basis(timeline), in_operators)
        left -= in_operators
    yield Claim("no_device_events", _basis(timeline), _unexplained(timeline, others, queued & left), is_long_wait=True)
    yield Claim("device_queue", _basis(timeline), queued)


def _unexplained(timeline: DeviceTimeline, others: list[DeviceTimeline], queued: Intervals) -> Intervals:
    """Long waits of launched work in which nothing that is recorded held it back: the device was probably working."""
    waits = queued.where(queued.lengths > LONG_WAIT_NS)
    if not len(waits):
        return waits
    for _, time in timeline.stated("wait"):
        waits -= time
    for other in others:
        if not other.device.is_host:
            waits -= other.arrays.time(other.work)
    return waits.where(waits.lengths > LONG_WAIT_NS)


def _on_the_host(timeline: DeviceTimeline, _others: list[DeviceTimeline], left: Intervals) -> Iterator[Claim]:
    device = timeline.device
    if not device.is_host:
        return
    if device.profiler_in_gaps and device.profiler_gap_ns is None:
        most = _profiler_cost(timeline, left)
        yield Claim("profiler", "estimated", Intervals.of(left.start, np.minimum(left.start + most, left.end)))
    elif device.profiler_in_gaps:
        # A whole unprofiled run, shared among its operators, is more than dispatch can take.
        unprofiled = source_of(timeline.trace, device).unprofiled_ns
        dispatch = 0
        if unprofiled:
            dispatch = min(DISPATCH_NS, min(unprofiled) * len(timeline.runs) // max(len(timeline.work), 1))
        added = np.minimum(left.start + (device.profiler_gap_ns or 0), left.end - dispatch)
        yield Claim("profiler", "inferred", Intervals.of(left.start, added))
    yield Claim("dispatch", "inferred", ALWAYS)


def _profiler_cost(timeline: DeviceTimeline, gaps: Intervals) -> int:
    """From the gaps among the first operators, so that a selection gets the same without reading the whole profile."""
    if len(timeline.work) > PROFILER_SAMPLE:
        gaps = gaps.where(gaps.end <= timeline.arrays.start[timeline.work[PROFILER_SAMPLE]])
    if not len(gaps):
        return 0
    return max(int(np.median(gaps.lengths)) - DISPATCH_NS, 0)


def _no_link(timeline: DeviceTimeline, others: list[DeviceTimeline], _left: Intervals) -> Iterator[Claim]:
    for _, replays in timeline.stated("graph"):
        # No next kernel was queued after a graph's last. If it went on for long, it ran work that was not recorded.
        long_gaps = timeline.gaps.lengths > LONG_WAIT_NS
        inside = timeline.gaps.where(long_gaps) & replays
        ends_in_work = np.isin(inside.end, timeline.gaps.end[long_gaps & (timeline.after >= 0)])
        yield Claim("no_device_events", "estimated", _unexplained(timeline, others, inside.where(~ends_in_work)))
        yield Claim("device_queue", "estimated", replays)
    yield Claim("device_queue", "estimated", timeline.gaps.where(timeline.gaps.lengths <= QUEUE_GAP_NS))
    yield Claim("unattributed", "estimated", ALWAYS)


def _basis(timeline: DeviceTimeline) -> str:
    """What rests on a clock offset that was estimated is an estimate too."""
    return "inferred" if timeline.device.clock_shift_ns is None else "estimated"

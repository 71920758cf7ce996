"""Compares what goes on around the inferences."""

from collections.abc import Iterator

import numpy as np

from opgap._analysis.diff import loop
from opgap._analysis.diff.changes import compare
from opgap._analysis.diff.sides import DeviceSide
from opgap._model.comparison import Change, Regions, Unmatched
from opgap._model.measurements import Measurement
from opgap._model.vocabulary import ACTIVITIES, REGION


def compare_periods(old: DeviceSide, new: DeviceSide, *, estimated: bool) -> Change | None:
    first, second = loop.period(old), loop.period(new)
    if first and second:
        return compare(first, second, estimated=estimated)
    return None


def compare_activities(old: DeviceSide, new: DeviceSide, *, whole_turns: bool, estimated: bool) -> list[Change]:
    present = {*old.analysis.host_time.activities(), *new.analysis.host_time.activities()}
    changes = []
    for activity in ACTIVITIES:
        if activity in present:
            first, second = (loop.activity_time(side, activity, whole_turns=whole_turns) for side in (old, new))
            is_guess = estimated or loop.is_estimated(old, activity) or loop.is_estimated(new, activity)
            changes.append(compare(first, second, estimated=is_guess))
    return _largest_first(changes)


def sampling_warnings(activities: list[Change]) -> Iterator[str]:
    """A loop's turn can be shorter than the time between two samples, as the very fix being judged may make it."""
    rows = {change.subject: change for change in activities}
    python, unknown = rows.get("python"), rows.get("unknown")
    if not (python and unknown and python.estimated and (python.before or python.after)):
        return
    for word, sampled, rest in (("before", python.before, unknown.before), ("after", python.after, unknown.after)):
        if rest and not sampled:
            yield (
                f"The recording {word} has too few samples of Python's stack, so its time in `python` may stand under "
                "`unknown`. Read those two activities together."
            )


def compare_regions(old: DeviceSide, new: DeviceSide) -> Regions:
    first, second = loop.region_times(old), loop.region_times(new)
    shared = [name for name in first if name in second]
    return Regions(
        changed=_largest_first([compare(first[name], second[name]) for name in shared]),
        calls={name: (len(first[name].samples), len(second[name].samples)) for name in shared},
        added=_only_in(second, first),
        gone=_only_in(first, second),
    )


def _only_in(own: dict[str, Measurement], other: dict[str, Measurement]) -> list[Unmatched]:
    found = [
        Unmatched(name=name, op_type=REGION, time_ns=round(np.median(times.samples)))
        for name, times in own.items()
        if name not in other
    ]
    return sorted(found, key=lambda one: -one.time_ns)


def _largest_first(changes: list[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: -abs(change.after - change.before))

"""Sets of half-open time intervals. All union, intersection and subtraction happens here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

Side = Literal["left", "right"]

NEVER = int(np.iinfo(np.int64).max)
_MANY_TIMES = 4096
_FEWER_TO_SEARCH = 4  # with so many times fewer on one side, searching for each of those beats a merge
_MERGED_AT_ONCE = 1 << 16  # so many stay in the processor's cache


def ints(values: ArrayLike) -> Ints:
    return np.asarray(values, dtype=np.int64)


def count_before(ordered: Ints, times: Ints, side: Side) -> Ints:
    """As `np.searchsorted`. For many times that are in order too, it takes a fraction as long."""
    if len(times) < _MANY_TIMES or (times[1:] < times[:-1]).any():
        return np.searchsorted(ordered, times, side)
    first, last = np.searchsorted(ordered, times[[0, -1]], side)
    near = ordered[first:last]
    if len(near) * _FEWER_TO_SEARCH < len(times):
        passed_at = np.searchsorted(times, near, "left" if side == "right" else "right")
        return np.repeat(np.arange(first, last + 1), np.diff(passed_at, prepend=0, append=len(times)))
    if len(near) > len(times) * _FEWER_TO_SEARCH:
        return ints(np.searchsorted(near, times, side) + first)
    if len(times) > _MERGED_AT_ONCE:
        return np.concatenate([count_before(ordered, half, side) for half in np.array_split(times, 2)])
    # A stable sort merges two sorted parts in one pass. Of equal values, those of the first part come first.
    if side == "right":
        is_time = np.argsort(np.append(near, times), kind="stable") >= len(near)
    else:
        is_time = np.argsort(np.append(times, near), kind="stable") < len(times)
    return np.flatnonzero(is_time) - np.arange(-first, len(times) - first)


@dataclass(frozen=True)
class Intervals:
    """Sorted, non-empty and not overlapping. They may touch: such cuts survive `&` and `-`."""

    start: Ints
    end: Ints

    @classmethod
    def of(cls, start: ArrayLike, end: ArrayLike) -> "Intervals":
        """From intervals that are already sorted and apart. Empty ones are left out."""
        first, last = ints(start), ints(end)
        real = last > first
        if real.all():
            return cls(first, last)
        return cls(first, last).where(real)

    @classmethod
    def union(cls, start: ArrayLike, end: ArrayLike) -> "Intervals":
        """From any intervals, in any order."""
        given = cls.of(start, end)
        first, last = given.start, given.end
        if len(first) < 2:
            return given
        if (first[1:] < first[:-1]).any():
            order = np.argsort(first, kind="stable")
            first, last = first[order], last[order]
        if (first[1:] > last[:-1]).all():
            return cls(first, last)
        reach = np.maximum.accumulate(last)
        apart = first[1:] > reach[:-1]
        return cls(first[np.append(True, apart)], reach[np.append(apart, True)])

    def __len__(self) -> int:
        return len(self.start)

    @property
    def lengths(self) -> Ints:
        return self.end - self.start

    @property
    def total(self) -> int:
        return int(self.lengths.sum())

    def where(self, flags: Flags) -> "Intervals":
        chosen = np.flatnonzero(flags)  # a mask takes several times as long, unless it has long stretches
        return Intervals(self.start.take(chosen), self.end.take(chosen))

    def batches(self, size: int) -> Iterator["Intervals"]:
        for first in range(0, len(self), size):
            yield Intervals(self.start[first : first + size], self.end[first : first + size])

    def __or__(self, other: "Intervals") -> "Intervals":
        if not len(self):
            return Intervals.union(other.start, other.end)
        return Intervals.union(np.append(self.start, other.start), np.append(self.end, other.end))

    def __and__(self, other: "Intervals") -> "Intervals":
        if not len(self) or not len(other):
            return NOTHING
        if len(self) > len(other):  # the cost is in searching for each interval of `self`
            return other & self
        if len(self) == 1 and self.start[0] <= other.start[0] and other.end[-1] <= self.end[0]:
            return other
        first = count_before(other.end, self.start, "right")
        counts = count_before(other.start, self.end, "left") - first
        theirs = np.repeat(first - (np.cumsum(counts) - counts), counts)
        theirs += np.arange(len(theirs))
        start, end = other.start[theirs], other.end[theirs]
        del theirs
        np.maximum(start, np.repeat(self.start, counts), out=start)
        np.minimum(end, np.repeat(self.end, counts), out=end)
        return Intervals(start, end)

    def __sub__(self, other: "Intervals") -> "Intervals":
        if not len(other):
            return self
        return self & Intervals.of(np.append(-NEVER, other.end), np.append(other.start, NEVER))

    def split(self, other: "Intervals") -> tuple["Intervals", "Intervals"]:
        """`self & other` and `self - other`. Half the work, where no interval of `self` has to be cut."""
        if min(len(self), len(other)) <= 1:
            return self & other, self - other
        nearest = count_before(other.end, self.start, "right")
        start, end = np.append(other.start, NEVER).take(nearest), np.append(other.end, NEVER).take(nearest)
        inside = (start <= self.start) & (self.end <= end)
        is_whole = (inside | (self.end <= start)).all()
        del nearest, start, end
        if is_whole:
            return self.where(inside), self.where(~inside)
        return self & other, self - other

    def covered(self, start: Ints, end: Ints) -> Ints:
        """How much of each given range these intervals cover."""
        if not len(self):
            return np.zeros(len(start), np.int64)
        before = np.append(0, np.cumsum(self.lengths))

        def until(time: Ints) -> Ints:
            begun = np.searchsorted(self.start, time, "right")
            return ints(before[begun] - np.where(begun > 0, np.maximum(self.end[begun - 1] - time, 0), 0))

        return until(end) - until(start)


NOTHING = Intervals(ints([]), ints([]))
ALWAYS = Intervals(ints([-NEVER]), ints([NEVER]))


def distinct_times(*times: Ints) -> Ints:
    """In order. `np.unique` hashes them, which takes several times the memory and the time."""
    joined = np.concatenate(times)
    joined.sort()
    is_new = np.ones(len(joined), bool)
    is_new[1:] = joined[1:] != joined[:-1]
    return joined[is_new]


def extents(group: NDArray[np.integer[Any]], count: int, start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """For each of `count` groups, its first start and its last end; NEVER and -NEVER if it is empty."""
    first, last = np.full(count, NEVER), np.full(count, -NEVER)
    np.minimum.at(first, group, start)
    np.maximum.at(last, group, end)
    return first, last


def longest_reaching(end: Ints) -> Ints:
    """At each position, the position up to it whose end is latest."""
    positions = np.arange(len(end))
    positions[end < np.maximum.accumulate(end)] = 0
    return np.maximum.accumulate(positions, out=positions)


def containing(start: Ints, end: Ints, times: Ints) -> Ints:
    """For each time, an interval (sorted by start) that holds it, the latest begun if it can; else -1."""
    if not len(start):
        return np.full(len(times), -1)
    found = count_before(start, times, "right") - 1
    ended = np.flatnonzero((end[found] <= times) & (found >= 0))
    earlier = longest_reaching(end)[found[ended]]
    found[ended] = np.where(end[earlier] > times[ended], earlier, -1)
    return found

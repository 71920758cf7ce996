"""Numbers the runs, puts each span in its run, and finds how far each run reaches on a device."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from opgap._model.columns import SpanArrays, covered_by, groups, nullable
from opgap._model.intervals import NEVER, Flags, Intervals, Ints, extents
from opgap._model.metadata import Device
from opgap._model.nesting import containing_on_tracks
from opgap._model.trace import Trace, take
from opgap._model.vocabulary import WORK


def assign_runs(trace: Trace) -> Trace:
    """Fill `run` where the reader has not: by launch, else by the run on the span's own track, else by time."""
    spans = trace.spans
    is_run = (spans["kind"] == "run").to_numpy()
    if not is_run.any():
        return trace
    arrays = SpanArrays(trace)
    run = arrays.run.copy()
    scopes: dict[tuple[str, str | None], Ints] = {}
    for (source, device), rows in groups(spans.filter(is_run), "source", "device"):
        ids = scopes[source, device] = arrays.by_start(np.flatnonzero(is_run)[rows])
        if not run[ids].all() or len(np.unique(run[ids])) < len(ids):
            run[ids] = np.arange(1, len(ids) + 1)
    stated = run > 0
    tracks = spans["track"].to_physical().fill_null(0).to_numpy()
    unstated = np.flatnonzero(~stated)
    for (source, device), rows in groups(take(spans["source", "device"], unstated), "source", "device"):
        ids, runs = unstated[rows], scopes.get((source, device), scopes.get((source, None)))
        if runs is None:
            continue
        for track in (tracks, np.zeros_like(tracks)):  # first on its own track, then as if all were on one
            ids = ids[run[ids] == 0]
            holder = _holding_run(arrays, track, runs, ids)
            run[ids] = np.append(run[runs], 0).take(holder)
    launch, work = trace.links["launch"].to_numpy(), trace.links["work"].to_numpy()
    timed_on_device = [device for _, device in scopes if device]
    follows = (run[launch] > 0) & ~stated[work] & ~spans["device"][work].is_in(timed_on_device).to_numpy()
    run[work[follows]] = run[launch[follows]]
    return replace(trace, spans=spans.with_columns(run=nullable(run, 0)))


def _holding_run(arrays: SpanArrays, track: Ints, runs: Ints, ids: Ints) -> Ints:
    """For each span, the position of the run on its track in which it starts; else -1."""
    start, end = arrays.times(runs)
    found = containing_on_tracks(track[runs], start, end, track[ids], arrays.start[ids])
    # A span of no length at a run's very end is still that run's.
    at_an_end = (found < 0) & (arrays.dur[ids] == 0)
    ids = ids[at_an_end]
    found[at_an_end] = containing_on_tracks(track[runs], start, end + 1, track[ids], arrays.start[ids])
    return found


@dataclass(frozen=True)
class Runs:
    """The runs that apply to one device, in order of start."""

    ids: Ints
    number: Ints
    start: Ints
    end: Ints
    reach: Ints  # the later of its end and that of its last work, which lags on a busy accelerator
    basis: pl.Series
    on_host: bool
    concurrent: bool

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def are_estimates(self) -> bool:
        return bool((self.basis == "estimated").any())

    @property
    def begin(self) -> Ints:
        """When the device turns to it: not before it is done with the run before."""
        if self.concurrent or not len(self):
            return self.start
        return np.asarray(np.maximum(self.start, np.append(-NEVER, np.maximum.accumulate(self.reach)[:-1])))

    @property
    def finish(self) -> Ints:
        return np.maximum(self.begin, self.reach)

    def time(self, which: Flags | None = None) -> Intervals:
        """While one of these runs is in progress. Runs in turn stay apart, even where they touch."""
        chosen = slice(None) if which is None else which
        if self.concurrent:
            return Intervals.union(self.begin[chosen], self.finish[chosen])
        return Intervals.of(self.begin[chosen], self.finish[chosen])

    def where(self, which: Flags) -> "Runs":
        arrays = {name: getattr(self, name)[which] for name in ("ids", "number", "start", "end", "reach")}
        return replace(self, basis=self.basis.filter(which), **arrays)

    def position(self, numbers: Ints) -> Ints:
        """Where each run number stands here; -1 for one that does not."""
        if not len(self):
            return np.full(len(numbers), -1)
        highest = int(self.number.max())
        if self.number.min() > 0 and highest < len(numbers):  # a table is then quicker than a search for each
            table = np.full(highest + 2, -1)
            table[self.number[::-1]] = np.arange(len(self))[::-1]
            return table.take(numbers, mode="clip")
        order = np.argsort(self.number)
        at = order[np.minimum(np.searchsorted(self.number[order], numbers), len(self) - 1)]
        return np.where(self.number[at] == numbers, at, -1)

    def extent(self, arrays: SpanArrays, ids: Ints) -> tuple[Ints, Ints]:
        """For each run, the first start and the last end among these spans; NEVER and -NEVER if it has none."""
        # Spans of no run, at position -1, go to a spare group.
        first, last = extents(self.position(arrays.run.take(ids)), len(self) + 1, *arrays.times(ids))
        return first[:-1], last[:-1]


def runs_of(trace: Trace, arrays: SpanArrays, device: Device) -> Runs:
    own = arrays.ids(device.source, device.name, "run")
    ids = arrays.by_start(own if len(own) else arrays.ids(device.source, None, "run"))
    start, end = arrays.times(ids)
    overlap = (start[1:] < np.maximum.accumulate(end)[:-1]).any()
    runs = Runs(
        ids=ids,
        number=arrays.run[ids].astype(np.int64),
        start=start,
        end=end,
        reach=end,
        basis=trace.spans["basis"][ids],
        on_host=not len(own),
        concurrent=bool(overlap) and trace.spans["track"][ids].n_unique() > 1,
    )
    if not len(ids):
        return runs
    _, last = runs.extent(arrays, arrays.ids(device.source, device.name, *WORK))
    return replace(runs, reach=np.maximum(end, last))


def operator_ids(trace: Trace, arrays: SpanArrays, device: Device) -> Ints:
    """What counts as the device's operators: its work or, where that was not recorded, the host's side of it."""
    if device.work_recorded:
        return arrays.ids(device.source, device.name, *WORK)
    return arrays.ids(device.source, device.name, "host")


def empty_runs(trace: Trace, arrays: SpanArrays, device: Device, runs: Runs) -> Flags:
    """Steps in which the host gave no device anything to do, such as the one that a profiler's last `step()` opens."""
    empty = np.full(len(runs), runs.on_host)
    siblings = [other for other in trace.devices if other.source == device.source]
    for other in siblings:
        empty &= ~np.isin(runs.number, arrays.run[arrays.ids(other.source, other.name, "host", *WORK)])
        if other.cut_ns is not None:
            empty &= runs.end <= other.cut_ns
    if not empty.any():
        return empty
    # A reader states something about a run whose work it knows to be missing.
    stated = trace.evidence.filter(pl.col("device").is_in([other.name for other in siblings]), pl.col("fact") != "wait")
    empty &= covered_by(stated).covered(runs.start, runs.end) == 0
    return empty

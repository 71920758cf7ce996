"""Chrome's trace events as JSON. A process stands for a device, or for a source's host; a thread for a lane."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from opgap._model import document
from opgap._model.arguments import STORED_ARGUMENTS
from opgap._model.frames import has_values
from opgap._model.intervals import Flags, Ints, ints
from opgap._model.nesting import disjoint_lanes
from opgap._model.trace import Trace, lookup
from opgap._system import progress
from opgap._writers.extra_rows import marker_rows
from opgap._writers.json_rows import encoded, members, quote, write_list
from opgap._writers.layout import counter_series, span_rows
from opgap._writers.rows import Row
from opgap._writers.slices import Slicer, Slices
from opgap._writers.unified import header_of

_FIRST_BIND_ID = 2**32  # Perfetto numbers flow events from 0, in the same space as bind ids
_FIRST_TID = 100_000  # a thread whose id is a pid would be taken for that process's main thread
_BATCH_CELLS = 1_000_000
_BATCH_SAMPLES = 100_000


def write(trace: Trace, out: IO[bytes]) -> None:
    timeline = _Timeline(trace)
    out.write(b'{"otherData":{"opgap":%b},\n"displayTimeUnit":"ns",\n"traceEvents":' % encoded(timeline.header()))
    write_list(out, timeline.events())
    out.write(b"}\n")


class _Timeline:
    """Gives each row its process and its threads."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._slicer = Slicer(_with_stored_arguments(trace), _BATCH_CELLS)
        self._start = trace.spans["start_ns"].to_numpy()
        # A link is tied if its work starts at the same time as its launch.
        self._tied = self._start[self._slicer.launch] == self._start[self._slicer.work]
        self._in_tied_link = np.zeros(trace.spans.height, bool)
        self._in_tied_link[self._slicer.launch[self._tied]] = True
        self._in_tied_link[self._slicer.work[self._tied]] = True
        self._pid_of_span = np.zeros(trace.spans.height, np.int32)
        self._tid_of_span = np.zeros(trace.spans.height, np.int32)
        self._pids: dict[str, int] = {}
        self._thread_names: list[str] = []
        self._tracks: dict[int, document.ChromeTrack] = {}
        self._rows: list[tuple[Row, int, Ints]] = []
        for row in marker_rows(trace) + span_rows(trace):
            self._add_row(row)
        self._counters = dict(counter_series(trace))
        if self._counters:
            self._pid("Counters")

    def header(self) -> document.ChromeHeader:
        return document.ChromeHeader(
            header=header_of(self._trace),
            tracks=self._tracks,
            counters={title: document.Counter(**rows.row(0, named=True)) for title, rows in self._counters.items()},
            evidence=[document.Evidence(**row) for row in self._trace.evidence.iter_rows(named=True)],
            signatures=self._trace.signatures,
            dependencies=[document.Dependency(**row) for row in self._trace.dependencies.iter_rows(named=True)],
        )

    def events(self) -> Iterator[pl.Series]:
        process_names = [_name_events("process", pid, 0, name) for name, pid in self._pids.items()]
        yield pl.Series(self._thread_names + process_names, dtype=pl.String)
        yield from self._slice_events()
        yield self._flow_events('"s"', self._slicer.launch[self._tied])
        yield self._flow_events('"f","bp":"e"', self._slicer.work[self._tied])
        yield from self._counter_events()

    def _pid(self, process: str) -> int:
        return self._pids.setdefault(process, len(self._pids) + 1)

    def _add_row(self, row: Row) -> None:
        pid = self._pid(_process_name(row))
        first_tid = _FIRST_TID + len(self._thread_names)
        tids = first_tid + _lanes(row, self._in_tied_link)
        threads = range(first_tid, int(tids.max()) + 1)
        self._thread_names += [_name_events("thread", pid, tid, row.title) for tid in threads]
        self._rows.append((row, pid, tids))
        if row.track is not None:
            track = document.ChromeTrack(source=row.track.source, device=row.track.device, track=row.track.name)
            self._tracks |= dict.fromkeys(threads, track)
            self._pid_of_span[row.ids] = pid
            self._tid_of_span[row.ids] = tids

    def _slice_events(self) -> Iterator[pl.Series]:
        with progress.task("Writing", sum(len(row.ids) for row, _, _ in self._rows)) as advance:
            for row, pid, tids in self._rows:
                for batch in self._slicer.batches(row):
                    yield _slices(batch, pid, tids[batch.rows], self._slicer, self._tied)
                    advance(batch.core.height)

    def _flow_events(self, phase: str, ids: Ints) -> pl.Series:
        """One end of each tied link."""
        fields = pl.DataFrame(
            {"pid": self._pid_of_span[ids], "tid": self._tid_of_span[ids], "id": np.flatnonzero(self._tied)}
        )
        opening = f'{{"ph":{phase},"cat":"launch","name":"launch","ts":'
        return opening + _microseconds(pl.Series(self._start[ids])) + "," + members(fields) + "}"

    def _counter_events(self) -> Iterator[pl.Series]:
        for title, samples in self._counters.items():
            opening = f'{{"ph":"C","name":{quote(title)},"pid":{self._pid("Counters")},"tid":0,"ts":'
            for part in samples.iter_slices(_BATCH_SAMPLES):
                yield opening + _microseconds(part["start_ns"]) + ',"args":{' + members(part.select("value")) + "}}"


def _with_stored_arguments(trace: Trace) -> Trace:
    """Slices stand in another order than spans, and their nesting does not always tell their parents."""
    ids = ints(trace.spans["id"])
    columns = [*trace.spans["id", "parent"], *lookup(trace.tensors, ids), *lookup(trace.metrics, ids)]
    stored = [column.alias(STORED_ARGUMENTS[column.name]) for column in columns if has_values(column)]
    return replace(trace, args={**trace.args, "(stored)": pl.DataFrame([trace.spans["id"], *stored])})


def _process_name(row: Row) -> str:
    if row.track is None:
        return row.device or "Markers"
    if row.track.device:
        return row.track.device
    if row.title.endswith("Runs"):
        return row.track.source
    return f"{row.track.source} (host)"


def _lanes(row: Row, in_tied_link: Flags) -> Ints:
    """Each slice's lane. The two slices of a tied link get lanes in which nothing nests.

    Perfetto can lose a tied link's bind id, so it is written as flow events. Those attach to the innermost slice at
    their time, which must be the right one.
    """
    alone = np.zeros(len(row.ids), bool)
    if row.track is not None:
        alone = in_tied_link[row.ids]
    start, end = row.times()
    lanes = np.zeros(len(start), np.int64)
    lanes[~alone] = row.lanes(~alone)
    first_free_lane = lanes[~alone].max(initial=-1) + 1
    lanes[alone] = first_free_lane + disjoint_lanes(start[alone], end[alone] + 1)
    return lanes


def _name_events(what: str, pid: int, tid: int, name: str) -> str:
    """The metadata events that name a process or a thread, and keep it in order."""
    common = f'"ph":"M","pid":{pid},"tid":{tid}'
    return (
        f'{{{common},"name":"{what}_name","args":{{"name":{quote(name)}}}}},\n'
        f'{{{common},"name":"{what}_sort_index","args":{{"sort_index":{tid or pid}}}}}'
    )


def _microseconds(nanoseconds: pl.Series) -> pl.Series:
    return (nanoseconds // 1000).cast(pl.String) + "." + (nanoseconds % 1000).cast(pl.String).str.zfill(3)


def _slices(batch: Slices, pid: int, tids: Ints, slicer: Slicer, tied: Flags) -> pl.Series:
    core = batch.core
    fields = core.select("name", cat="kind").with_columns(tid=tids)
    ends = batch.arrow_in >= 0
    ends[ends] = ~tied[batch.arrow_in[ends]]
    if ends.any() or batch.count_out.any():
        launch = np.where(ends, slicer.launch[batch.arrow_in], core["id"].to_numpy()).astype(np.int64)
        bound = pl.Series(ends | (batch.count_out > 0))
        fields = fields.with_columns(
            bind_id=pl.when(bound).then(pl.Series(launch + _FIRST_BIND_ID)),
            flow_out=pl.when(pl.Series(batch.count_out > 0)).then(True),
            flow_in=pl.when(pl.Series(ends)).then(True),
        )
    times = ',"ts":' + _microseconds(core["start_ns"]) + ',"dur":' + _microseconds(core["dur_ns"])
    events = f'{{"ph":"X","pid":{pid},' + members(fields) + times
    if not batch.args.width:
        return events + "}"
    return events + (',"args":{' + members(batch.args) + "}}")

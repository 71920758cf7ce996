"""Collects what a reader or recorder finds, and makes a trace of it."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import numpy as np
import polars as pl
from msgspec import structs
from numpy.typing import ArrayLike

from opgap._model.codes import Code
from opgap._model.columns import times
from opgap._model.frames import stack_family, tidy_arguments, without_empty_rows
from opgap._model.intervals import Ints, ints
from opgap._model.metadata import Clock, Device, Diagnostic, GraphNode, Peak, Source, StatedLatency
from opgap._model.tensors import Signature
from opgap._model.trace import SPANS, TABLES, TABLES_BY_SPAN, Trace, conform, first_time, shifted
from opgap._model.vocabulary import METRIC_NAMES, Activity, Basis, Kind, Statement


class SourceFields(TypedDict, total=False):
    """As in `Source`."""

    clock: Clock
    origin_ns: int | None
    clock_error_ns: int
    process: int | None
    rank: int | None
    world_size: int | None
    unprofiled_ns: tuple[int, ...]
    graph: tuple[GraphNode, ...]
    stated_latency: StatedLatency
    models: dict[str, str]


class DeviceFields(TypedDict, total=False):
    """As in `Device`."""

    is_host: bool
    work_recorded: bool
    host_times: bool
    means: bool
    batched_launches: bool
    profiler_in_gaps: bool
    clock_shift_ns: int | None
    cut_ns: int | None
    memory_bytes: int | None
    peak: Peak | None
    evidence_format: str
    how_to_observe: str


class SpanFields(TypedDict, total=False):
    """The columns of `Trace.spans` that a reader gives."""

    device: str | None
    track: str
    kind: Kind
    name: str
    op_type: str | None
    engine: str | None
    start_ns: int
    dur_ns: int
    run: int | None
    basis: Basis
    activity: Activity | None


class Builder:
    """Times are given on the source's own clock; `finish` moves them to the trace's origin."""

    def __init__(self, label: str, format: str) -> None:
        self.source = Source(label=label, format=format)
        self.devices: dict[str, Device] = {}
        self.span_count = 0
        self._tables: dict[str, list[pl.DataFrame]] = {name: [] for name in TABLES}
        self._signatures: dict[Signature, int] = {}
        self._args: dict[str, list[pl.DataFrame]] = {}
        self._diagnostics: list[Diagnostic] = []

    def describe(self, **fields: Unpack[SourceFields]) -> None:
        """Describe the source."""
        self.source = structs.replace(self.source, **fields)

    def settings(self, **settings: object) -> None:
        """Threads, precision, versions and the like. Empty ones are left out."""
        known = {name: str(value) for name, value in settings.items() if value not in (None, "")}
        self.source = structs.replace(self.source, settings=self.source.settings | known)

    def device(self, name: str, **fields: Unpack[DeviceFields]) -> None:
        """Declare a device, or describe it further."""
        known = self.devices.get(name) or Device(name=name, source=self.source.label, runtime=self.source.format)
        self.devices[name] = structs.replace(known, **fields)

    def spans(self, frame: pl.DataFrame, **defaults: Unpack[SpanFields]) -> Ints:
        """Returns their ids. `defaults` fill the columns that `frame` lacks, and `parent` holds rows of `frame`."""
        ids = np.arange(self.span_count, self.span_count + frame.height)
        if frame.height:
            frame = frame.with_columns(pl.Series("id", ids.astype(np.int32)))
            if "parent" in frame.columns:
                frame = frame.with_columns(pl.col("parent") + self.span_count)
            self._add("spans", frame, **{"basis": "measured", **defaults})
            self.span_count += frame.height
        return ids

    def span(self, **columns: Unpack[SpanFields]) -> int:
        """Add one span and return its id."""
        frame = pl.DataFrame({name: pl.Series([value], dtype=SPANS[name]) for name, value in columns.items()})
        return int(self.spans(frame)[0])

    def tensors(self, ids: ArrayLike, signatures: Sequence[Signature], which: pl.Series | None = None) -> None:
        """Give each span a signature: in order or, with `which`, the one at that position (null for none)."""
        numbers = pl.Series(
            [self._signatures.setdefault(one, len(self._signatures)) for one in signatures], dtype=pl.Int32
        )
        if signatures:
            frame = pl.DataFrame({"id": ints(ids), "signature": numbers if which is None else numbers.gather(which)})
            self._add("tensors", frame.drop_nulls())

    def metrics(self, ids: ArrayLike, values: pl.DataFrame, titles: dict[str, str]) -> None:
        """Give spans their kernels' counters. `titles` says which column of `values` holds each of METRIC_NAMES."""
        unknown = titles.keys() - set(METRIC_NAMES)
        if unknown:
            raise ValueError(f"{unknown.pop()} is no metric. Use: {', '.join(METRIC_NAMES)}.")
        present = {name: title for name, title in titles.items() if title in values.columns}
        usable = tidy_arguments(values.select(**present).select(pl.selectors.numeric()))
        if usable.width:
            known = {name: present[name] for name in usable.columns}
            self.source = structs.replace(self.source, metric_titles=self.source.metric_titles | known)
            self._add("metrics", without_empty_rows(usable.hstack([pl.Series("id", ints(ids), pl.Int32)])))

    def arguments(self, family: str, ids: ArrayLike, values: pl.DataFrame, *, keep_narrow: bool = False) -> None:
        """The vendor's own arguments of these spans, which are shown and never analysed.

        Integers become 64 bits wide, unless `keep_narrow`.
        """
        if "id" in values.columns:
            values = values.rename({"id": "vendor_id"})
        values = tidy_arguments(values, keep_narrow=keep_narrow)
        if values.width:
            self._args.setdefault(family, []).append(values.insert_column(0, pl.Series("id", ints(ids), pl.Int32)))

    def links(self, launch: ArrayLike, work: ArrayLike) -> None:
        """Each of these host spans launched that span of work."""
        self._add("links", pl.DataFrame({"launch": ints(launch), "work": ints(work)}))

    def dependencies(self, awaited: ArrayLike, waiter: ArrayLike) -> None:
        """Work that waited for another stream's work; or a host call that took over from another thread's call."""
        self._add("dependencies", pl.DataFrame({"awaited": ints(awaited), "waiter": ints(waiter)}))

    def counters(self, frame: pl.DataFrame, **defaults: object) -> None:
        self._add("counters", frame.filter(pl.col("value").is_finite(), pl.col("start_ns").is_not_null()), **defaults)

    def markers(self, frame: pl.DataFrame) -> None:
        self._add("markers", frame, dur_ns=0)

    def evidence(
        self, device: str, fact: Statement, start: ArrayLike, end: ArrayLike, basis: Basis, run: ArrayLike | None = None
    ) -> None:
        """State what the time without work in these ranges was."""
        frame = pl.DataFrame({"start_ns": ints(start), "dur_ns": ints(end) - ints(start)})
        if run is not None:
            frame = frame.with_columns(run=pl.Series(ints(run)))
        self._add("evidence", frame.filter(pl.col("dur_ns") > 0), device=device, fact=fact, basis=basis)

    def note(self, code: Code, message: str, count: int = 1) -> None:
        """Report what was dropped, repaired or assumed, unless its count is zero."""
        if count:
            self._diagnostics.append(code.diagnostic(message, count, self.source.label))

    def cut_anywhere(self) -> None:
        """The file is cut off, and its events are not in order of time: any gap may hold lost work."""
        for name in self.devices:
            self.device(name, cut_ns=max(self.earliest(), 0))

    def starts(self) -> pl.Series:
        """Of the spans so far, by id."""
        return pl.concat([pl.Series("start_ns", [], pl.Int64), *(one["start_ns"] for one in self._tables["spans"])])

    def added_spans(self) -> pl.DataFrame:
        """The `id`, `track`, `kind`, `activity` and times of the spans so far, of which there must be some."""
        columns = ["id", "track", "kind", "activity", "start_ns", "dur_ns"]
        return pl.concat(one.select(columns) for one in self._tables["spans"])

    def earliest(self) -> int:
        """The first start among the spans so far."""
        return min(int(frame["start_ns"].to_numpy().min()) for frame in self._tables["spans"])

    def latest(self) -> int:
        return max(int(times(frame)[1].max()) for frame in self._tables["spans"])

    def finish(self, *, keep_zero: bool = False) -> Trace:
        """The trace, starting at zero; with `keep_zero`, at the source's own zero if nothing precedes it."""
        trace = Trace(
            sources=(self.source,),
            devices=tuple(self.devices.values()),
            args={family: stack_family(self._args.pop(family)) for family in list(self._args)},
            signatures=tuple(self._signatures),
            diagnostics=tuple(dict.fromkeys(self._diagnostics)),
            **{name: self._table(name) for name in TABLES},  # type: ignore[arg-type]
        )
        first = first_time(trace)
        if keep_zero:
            first = min(first, 0)
        return shifted(trace, -first)

    def _add(self, table: str, frame: pl.DataFrame, **defaults: object) -> None:
        if frame.height:
            self._tables[table].append(conform(frame, TABLES[table], source=self.source.label, **defaults))

    def _table(self, name: str) -> pl.DataFrame:
        parts = self._tables.pop(name)
        if not parts:
            return pl.DataFrame(schema=TABLES[name])
        if name not in TABLES_BY_SPAN:
            return pl.concat(parts, rechunk=True)
        table = stack_family(parts)
        if len(parts) == 1:
            return table
        # Two files of a capture may describe one span. The first wins.
        return table.filter(table["id"].is_first_distinct())

"""Collects what a reader or recorder finds, and makes a trace of it."""

from typing import Any

import numpy as np
import polars as pl
from msgspec import structs
from numpy.typing import ArrayLike

from opgap._model.facts import Device, Diagnostic, Severity, Source
from opgap._model.frames import stack_family, tidy_arguments
from opgap._model.intervals import Ints, ints
from opgap._model.trace import END, SPANS, TABLES, Trace, conform, first_time, shifted
from opgap._model.vocabulary import Basis, Fact


class Builder:
    """Times are given on the source's own clock; `finish` moves them to the trace's origin."""

    def __init__(self, label: str, format: str) -> None:
        self.source = Source(label=label, format=format)
        self.devices: dict[str, Device] = {}
        self.span_count = 0
        self._tables: dict[str, list[pl.DataFrame]] = {name: [] for name in TABLES}
        self._args: dict[str, list[pl.DataFrame]] = {}
        self._diagnostics: list[Diagnostic] = []

    def describe(self, **facts: Any) -> None:
        """State facts about the source."""
        self.source = structs.replace(self.source, **facts)

    def settings(self, **settings: object) -> None:
        known = {name: str(value) for name, value in settings.items() if value not in (None, "")}
        self.describe(settings=self.source.settings | known)

    def device(self, name: str, **facts: Any) -> None:
        """Declare a device, or state more facts about it."""
        known = self.devices.get(name) or Device(name=name, source=self.source.label, runtime=self.source.format)
        self.devices[name] = structs.replace(known, **facts)

    def spans(self, frame: pl.DataFrame, **defaults: object) -> Ints:
        """Add spans and return their ids. A `parent` column holds rows of this same frame."""
        ids = np.arange(self.span_count, self.span_count + frame.height)
        if frame.height:
            frame = frame.with_columns(id=pl.Series(ids.astype(np.int32)))
            if "parent" in frame.columns:
                frame = frame.with_columns(pl.col("parent") + self.span_count)
            self._add("spans", frame, **{"basis": "measured", **defaults})
            self.span_count += frame.height
        return ids

    def span(self, **columns: object) -> int:
        frame = pl.DataFrame({name: pl.Series([value], dtype=SPANS[name]) for name, value in columns.items()})
        return int(self.spans(frame)[0])

    def arguments(self, family: str, ids: ArrayLike, values: pl.DataFrame) -> None:
        if "id" in values.columns:
            values = values.rename({"id": "vendor_id"})
        if (values := tidy_arguments(values)).width:
            self._args.setdefault(family, []).append(values.insert_column(0, pl.Series("id", ints(ids), pl.Int32)))

    def links(self, launch: ArrayLike, work: ArrayLike) -> None:
        self._add("links", pl.DataFrame({"launch": ints(launch), "work": ints(work)}))

    def counters(self, frame: pl.DataFrame, **defaults: object) -> None:
        self._add("counters", frame.filter(pl.col("value").is_finite(), pl.col("start_ns").is_not_null()), **defaults)

    def markers(self, frame: pl.DataFrame) -> None:
        self._add("markers", frame, dur_ns=0)

    def evidence(
        self, device: str, fact: Fact, start: ArrayLike, end: ArrayLike, basis: Basis, run: ArrayLike | None = None
    ) -> None:
        """State what the time without work in these ranges was."""
        frame = pl.DataFrame({"start_ns": ints(start), "dur_ns": ints(end) - ints(start)})
        if run is not None:
            frame = frame.with_columns(run=pl.Series(ints(run)))
        self._add("evidence", frame.filter(pl.col("dur_ns") > 0), device=device, fact=fact, basis=basis)

    def warn(self, code: str, message: str, count: int = 1, severity: Severity = "warning") -> None:
        """Note a diagnostic, unless its count is zero."""
        if count:
            label = self.source.label
            self._diagnostics.append(
                Diagnostic(code=code, severity=severity, message=message, count=int(count), source=label)
            )

    def inform(self, code: str, message: str, count: int = 1) -> None:
        self.warn(code, message, count, "info")

    def cut_anywhere(self) -> None:
        """The file is cut off, and its events are not in order of time: any gap may hold lost work."""
        for name in self.devices:
            self.device(name, cut_ns=max(self.earliest(), 0))

    def starts(self) -> pl.Series:
        """Of the spans so far, by id."""
        return pl.concat([pl.Series("start_ns", [], pl.Int64), *(one["start_ns"] for one in self._tables["spans"])])

    def earliest(self) -> int:
        """The first start among the spans so far."""
        return min(int(frame["start_ns"].to_numpy().min()) for frame in self._tables["spans"])

    def latest(self) -> int:
        return max(int(frame.select(END.max()).item()) for frame in self._tables["spans"])

    def finish(self, *, keep_zero: bool = False) -> Trace:
        """The trace, starting at zero; with `keep_zero`, at the source's own zero if nothing precedes it."""
        trace = Trace(
            sources=(self.source,),
            devices=tuple(self.devices.values()),
            args={family: stack_family(self._args.pop(family)) for family in list(self._args)},
            diagnostics=tuple(dict.fromkeys(self._diagnostics)),
            **{name: self._table(name) for name in TABLES},  # type: ignore[arg-type]
        )
        first = first_time(trace)
        return shifted(trace, -(min(first, 0) if keep_zero else first))

    def _add(self, table: str, frame: pl.DataFrame, **defaults: object) -> None:
        if frame.height:
            self._tables[table].append(conform(frame, TABLES[table], source=self.source.label, **defaults))

    def _table(self, name: str) -> pl.DataFrame:
        return pl.concat(self._tables.pop(name) or [pl.DataFrame(schema=TABLES[name])], rechunk=True)

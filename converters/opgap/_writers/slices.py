"""A row's slices in batches, each with its arguments and its arrows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from opgap._model.frames import common_type, has_values
from opgap._model.intervals import Ints, count_before
from opgap._model.trace import TEXT, Trace, lookup, take
from opgap._writers.rows import Row

_SMALL_BATCH_SLICES = 8192  # so many make a batch, however many arguments they have
_CORE_CELLS = 32  # as many take the memory that a slice itself does
# Queries need these, so they stay with --no-args.
_OWN_ARGUMENTS = ("source", "device", "op_type", "engine", "run", "basis", "cause", "activity", "detail", "mostly")
_LAYER_ARGUMENTS = ("scope", "kernel_ns", "inferred_ns")


@dataclass(frozen=True)
class Slices:
    rows: slice  # which of the row's slices these are
    core: pl.DataFrame  # `name`, `kind`, `start_ns`, `dur_ns` and the table's other columns
    args: pl.DataFrame
    arrow_in: Ints  # the number of the link that ends here; else -1
    first_out: Ints  # the links that start here are those from this number on
    count_out: Ints


class Slicer:
    def __init__(self, trace: Trace, batch_cells: int) -> None:
        """A cell is one argument or one arrow of a slice. Each batch has a fixed cost, and each cell takes memory."""
        self._batch_cells = batch_cells
        self._families = [(family["id"].to_numpy(), family) for family in trace.args.values()]
        links = trace.links.sort("launch", "work")
        self.launch, self.work = links["launch"].to_numpy(), links["work"].to_numpy()
        self._by_work = np.argsort(self.work)

    def holds_launches(self, row: Row) -> bool:
        if row.track is None or not len(self.launch):
            return False
        return _holds_any(self.launch, row.ids)

    def shape_of(self, row: Row) -> tuple[bool, ...]:
        """Rows of spans that have one shape get the same arguments, of the same types, when they share a batch."""
        families = (_holds_any(known, row.ids) for known, _ in self._families)
        return self.holds_launches(row), row.shows_track, *families

    def batches(self, row: Row) -> Iterator[Slices]:
        most = self._most_slices(row)
        first = 0
        while first < len(row.ids):
            ids = row.ids[first : first + most]
            arrow_in, first_out, count_out = self._arrows(row, ids)
            # A launch with very many arrows makes its whole batch wide.
            size = min(len(ids), max(self._batch_cells // max(int(count_out.max()), 1), 1))
            ids = ids[:size]
            core = take(row.table, ids)
            args = self._arguments(row, core, ids)
            yield Slices(slice(first, first + size), core, args, arrow_in[:size], first_out[:size], count_out[:size])
            first += size

    def _most_slices(self, row: Row) -> int:
        if len(row.ids) <= _SMALL_BATCH_SLICES:
            return _SMALL_BATCH_SLICES
        width = _CORE_CELLS + sum(family.width for known, family in self._families if _holds_any(known, row.ids))
        return max(self._batch_cells // width, _SMALL_BATCH_SLICES)

    def _arguments(self, row: Row, core: pl.DataFrame, ids: Ints) -> pl.DataFrame:
        own = [name for name in (*_OWN_ARGUMENTS, *_LAYER_ARGUMENTS) if name in core.columns]
        if row.track is not None and not row.shows_track:
            own.append("track")
        args = {name: core[name] for name in own}
        if row.track is not None:
            for known, family in self._families:
                if _holds_any(known, ids):
                    _add_family(args, family, ids, reserved=own)
        return pl.DataFrame([column for column in args.values() if has_values(column)])

    def _arrows(self, row: Row, ids: Ints) -> tuple[Ints, Ints, Ints]:
        """`arrow_in`, `first_out` and `count_out` of these slices."""
        if row.track is None or not len(self.work):
            none = np.zeros(len(ids), np.int64)
            return none - 1, none, none
        ids = ids.astype(self.work.dtype)
        at = self._by_work[np.minimum(np.searchsorted(self.work, ids, sorter=self._by_work), len(self.work) - 1)]
        first_out = np.searchsorted(self.launch, ids)
        return (
            np.where(self.work[at] == ids, at, -1),
            first_out,
            np.searchsorted(self.launch, ids, "right") - first_out,
        )


def _holds_any(ordered: Ints, ids: Ints) -> bool:
    ids = ids.astype(ordered.dtype)
    first, last = ordered.searchsorted(ids.min()), ordered.searchsorted(ids.max(), "right")
    near = ordered[first:last]
    if not len(near):
        return False
    # Most often the lowest id is there, which spares the search for all.
    return bool(near[0] == ids.min() or (near.take(count_before(near, ids, "left"), mode="clip") == ids).any())


def _add_family(args: dict[str, pl.Series], family: pl.DataFrame, ids: Ints, reserved: list[str]) -> None:
    for column in lookup(family, ids):
        name = column.name
        if name in reserved:
            name = f"vendor_{name}"
        if name in args:
            column = _merged(args[name], column)
        if column.dtype == pl.String:
            column = column.cast(TEXT)
        args[name] = column.alias(name)


def _merged(first: pl.Series, second: pl.Series) -> pl.Series:
    """Two families' columns of one name, in a type that holds both."""
    if first.dtype != second.dtype:
        common: pl.DataType = pl.String()
        if first.dtype.is_numeric() and second.dtype.is_numeric():
            common = common_type({first.dtype, second.dtype})
        first, second = first.cast(common), second.cast(common)
    return first.zip_with(first.is_not_null(), second)

"""A row of the timeline, its lanes, and which of many threads get a row of their own."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from opgap._model.columns import picked, times
from opgap._model.intervals import Flags, Ints, ints
from opgap._model.nesting import nesting_lanes, outer_first, parents_on_tracks

MOST_THREADS = 16  # with more than these, only the main ones keep their rows
_ALL = slice(None)


@dataclass(frozen=True)
class Track:
    source: str
    device: str | None
    name: str | None  # None where many share a row: each slice then has its own as an argument


@dataclass(frozen=True)
class Row:
    """Slices that are drawn together. Rows with the same title and group are drawn as one."""

    title: str
    description: str
    group: str | None  # the collapsed group that it is in
    table: pl.DataFrame  # the trace's spans, or a table like it
    ids: Ints  # its slices' rows in `table`, outer ones first
    track: Track | None = None  # None for markers, layers and overviews, which are not spans
    shows_track: bool = True  # its title names the one track of all its slices
    device: str | None = None  # whose row it is, if it has no track

    def times(self) -> tuple[Ints, Ints]:
        return _times(self.table, self.ids)

    def lanes(self, which: Flags | slice = _ALL) -> Ints:
        """For these of its slices. Those of different tracks share a lane only while they do not overlap."""
        start, end = self.times()
        if self.shows_track:
            return nesting_lanes(start[which], end[which])
        track = _track_codes(self.table, self.ids)
        return nesting_lanes(start[which], end[which], track[which])


def ordered(table: pl.DataFrame, ids: Ints) -> Ints:
    return ids.take(outer_first(*_times(table, ids))).astype(np.int32)


def _times(table: pl.DataFrame, ids: Ints) -> tuple[Ints, Ints]:
    start, end = _numbers(table["start_ns"], ids), _numbers(table["dur_ns"], ids)
    end += start
    return start, end


def _numbers(column: pl.Series, ids: Ints) -> Ints:
    """NumPy's copy can be changed in place. But of a column in several pieces, it would first copy all."""
    if column.n_chunks() == 1:
        return column.to_numpy().take(ids)
    return picked(column, ids).to_numpy(writable=True)


def _track_codes(table: pl.DataFrame, ids: Ints) -> Ints:
    return ints(table["track"][ids].to_physical().fill_null(0))


def on_main_tracks(spans: pl.DataFrame, ids: Ints) -> Flags:
    """Which of these spans are on a track that has a good share of them, or that is busy for most of their time."""
    start, end = times(spans["start_ns", "dur_ns"][ids])
    _, track, counts = np.unique(_track_codes(spans, ids), return_inverse=True, return_counts=True)
    is_outermost = parents_on_tracks(track, start, end) < 0
    is_busy = np.bincount(track, (end - start) * is_outermost) > (end.max() - start.min()) / 2
    if is_busy.sum() > MOST_THREADS:
        is_busy[:] = False  # none stands out
    is_main: Flags = is_busy | (counts > len(ids) / MOST_THREADS)
    return is_main[track]

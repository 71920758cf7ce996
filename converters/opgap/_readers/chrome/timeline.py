"""A Chrome trace as tables, and the questions that readers ask of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import polars as pl

from opgap._model import codes
from opgap._model.builder import Builder
from opgap._model.columns import group_numbers, nullable, per_value
from opgap._model.frames import has_values
from opgap._model.intervals import Ints
from opgap._model.nesting import parents_on_tracks
from opgap._model.trace import TEXT, family_rows, repeated, take
from opgap._model.vocabulary import counted
from opgap._readers import values


@dataclass
class Timeline:
    """`events` has `id` (its row), `ph`, `name`, `cat`, `pid`, `tid`, `start_ns`, `dur_ns`, `flow` and `keep`.

    `keep` is false for repeated and untimed events. They stay in the table so that ids remain row numbers.
    """

    events: pl.DataFrame
    args: list[pl.DataFrame]  # one frame for each set of argument names, keyed by `id`
    metadata: dict[str, Any]
    cut_off: bool
    only: frozenset[str] | None = None  # the arguments that were read, if not all
    processes: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    threads: dict[tuple[str, str], str] = field(default_factory=dict)

    def phase(self, *phases: str) -> pl.DataFrame:
        is_wanted = reduce(or_, (self.events["ph"] == phase for phase in phases))
        rows = self.events.filter(is_wanted & self.events["keep"])
        rows.drop_in_place("keep")
        return rows

    def take_slices(self) -> pl.DataFrame:
        """The events of phase `X`, without `ph` and `flow`. They leave `events`, so as not to be in memory twice."""
        is_slice = self.events["ph"].eq_missing("X")
        slices = self.events.drop("ph", "flow", "keep").filter(is_slice & self.events["keep"])
        self.events = self.events.filter(~is_slice)
        return slices

    def argument(self, rows: pl.DataFrame, *names: str, dtype: pl.DataType = TEXT) -> pl.Series:
        """For these events, the first of the named arguments that each has."""
        if self.only is not None and not self.only.issuperset(names):
            raise KeyError(f"{names} were not among the arguments to read")
        ids = rows["id"].to_numpy()
        found = repeated(names[0], None, dtype, len(ids))
        for name in names:
            for frame in self.args:
                if name in frame.columns and found.has_nulls():
                    cells = _cast_or_null(frame[name], dtype)[family_rows(frame, ids)]
                    if found.null_count() == len(found):
                        found = cells
                    elif has_values(cells):
                        found = found.zip_with(found.is_not_null(), cells)
        return found.alias(names[0])

    def copy_arguments(
        self,
        builder: Builder,
        family: str,
        rows: pl.DataFrame,
        span_ids: Ints,
        skip: tuple[str, ...] = (),
        rename: Callable[[str], str] = values.argument_name,
    ) -> None:
        """Give these events' arguments to the spans that were made of them."""
        if self.only is not None or rows.is_empty():
            return
        last_id = max([int(rows["id"].to_numpy().max()), *(frame["id"][-1] for frame in self.args)])
        span_of = np.full(last_id + 1, -1, np.int32)
        span_of[rows["id"].to_numpy()] = span_ids
        for number, frame in enumerate(self.args, 1):
            spans = span_of[frame["id"].to_numpy()]
            if (spans >= 0).any():
                kept = take(frame, np.flatnonzero(spans >= 0))
                renamed = pl.DataFrame({rename(one.name): one for one in kept if one.name not in ("id", *skip)})
                # Events with other arguments are another family, so that no frame is mostly empty.
                builder.arguments(f"{family} {number}", spans[spans >= 0], renamed)

    def counters(self) -> pl.DataFrame:
        """`pid`, `name`, `series`, `start_ns` and `value` of every counter sample, with the event's `id`."""
        samples = self.phase("C")["id", "pid", "name", "start_ns"]
        no_samples = samples.clear().with_columns(series=pl.lit(""), value=pl.lit(0.0))
        if samples.is_empty():
            return no_samples
        parts = [no_samples]
        for frame in self.args:
            rows = family_rows(frame, samples["id"].to_numpy())
            own_samples = samples.filter(rows.is_not_null())
            if own_samples.is_empty():
                continue
            for column in frame.drop("id"):
                value = column.gather(rows.drop_nulls()).cast(pl.String).cast(pl.Float64, strict=False)
                parts.append(own_samples.with_columns(series=pl.lit(column.name), value=value))
        return pl.concat(parts).drop_nulls("value")

    def flows(self, category: str) -> pl.DataFrame:
        """Both ends of each arrow: `pid`, `tid` and `start_ns`, and the same with `_to`."""
        ends = self.events[["flow", "pid", "tid", "start_ns"]]
        wanted = self.events["keep"] & (self.events["cat"] == category)
        starts = ends.filter(wanted & (self.events["ph"] == "s")).unique("flow", keep="first", maintain_order=True)
        finishes = ends.filter(wanted & (self.events["ph"] == "f"))
        return starts.join(finishes, on="flow", suffix="_to", maintain_order="right")

    def note_other_flows(self, builder: Builder, *used: str) -> None:
        count = self.phase("s").filter(~pl.col("cat").is_in(used)).height
        message = f"{counted(count, 'arrow')} that lead from no launch to a kernel: not drawn."
        builder.note(codes.OTHER_FLOWS, message, count)


def _cast_or_null(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    if column.dtype == TEXT and dtype.is_numeric():
        column = per_value(column, values.identifier)
    if TEXT in (dtype, column.dtype):
        column = column.cast(pl.String)  # a direct cast would use the categories' codes
    return column.cast(dtype, strict=False)


def slices_at(slices: pl.DataFrame, points: pl.DataFrame) -> pl.Series:
    """The row of the innermost slice at each point; both have `pid`, `tid` and `start_ns`."""
    keys = ["pid", "tid", "start_ns"]
    both = pl.concat([slices.select(*keys, "dur_ns"), points.select(keys).with_columns(dur_ns=pl.lit(0, pl.Int64))])
    is_slice = np.arange(both.height) < slices.height
    start = both["start_ns"].to_numpy()
    if len(start):
        start = start - start.min()
    # Times are doubled so that a slice of no length can last half a nanosecond, and so hold its point.
    start = 2 * start
    end = start + np.maximum(2 * both["dur_ns"].to_numpy(), is_slice)
    found = parents_on_tracks(group_numbers(both, "pid", "tid"), start, end)
    return nullable(found[slices.height :])

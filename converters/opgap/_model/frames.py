"""Stacks tables whose columns may differ, without holding them in memory twice."""

import math
from collections.abc import Iterable

import polars as pl

from opgap._model.trace import TEXT, repeated

_SIGNED = (pl.Int8(), pl.Int16(), pl.Int32(), pl.Int64())
_COLUMNS_AT_ONCE = 4  # Polars copies each on a thread of its own


def has_values(column: pl.Series) -> bool:
    """Whether any of its cells is not null."""
    return column.null_count() < len(column)


def tidy_arguments(frame: pl.DataFrame, *, keep_narrow: bool = False) -> pl.DataFrame:
    """Only the four types that every output can hold, and no column that is empty."""
    kept = []
    for column in frame:
        if column.dtype.is_float():
            column = as_type(column, pl.Float64())
            if not math.isfinite(column.sum()):
                column = column.set(~column.is_finite(), None)
        elif column.dtype.is_integer():
            if not keep_narrow:
                column = as_type(column, pl.Int64())
        elif column.dtype not in (pl.Boolean, TEXT):
            column = as_type(column, TEXT)
        if has_values(column):
            kept.append(column)
    return pl.DataFrame(kept)


def without_empty_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Those that have nothing but an `id`."""
    if all(column.has_nulls() for column in table if column.name != "id"):  # else a filter would only copy them
        return table.filter(pl.any_horizontal(pl.exclude("id").is_not_null()))
    return table


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Frames whose columns may differ, one under another. A column that mixes text and numbers becomes text."""
    frames = list(frames)
    if not frames:
        return pl.DataFrame()
    if len(frames) == 1:
        return frames[0]
    parts = [frame.to_dict() for frame in frames]
    columns = []
    # Column by column, since a diagonal concat would copy them all.
    for name in dict.fromkeys(name for part in parts for name in part):
        dtype = common_type({part[name].dtype for part in parts if name in part} - {pl.Null()})
        pieces = []
        for part, frame in zip(parts, frames, strict=True):
            if name in part:
                pieces.append(as_type(part[name], dtype))
            else:
                pieces.append(repeated(name, None, dtype, frame.height))
        columns.append(pl.concat(pieces, rechunk=False))
    return pl.DataFrame(columns)


def common_type(types: set[pl.DataType]) -> pl.DataType:
    if len(types) < 2:
        return next(iter(types), pl.Null())
    if types <= set(_SIGNED):
        return max(types, key=_SIGNED.index)
    if all(dtype.is_integer() for dtype in types):
        return pl.Int64()
    if all(dtype.is_numeric() for dtype in types):
        return pl.Float64()
    return TEXT


def as_type(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    if dtype == TEXT:
        column = column.cast(pl.String)  # a number would be taken for a category's code
    return column.cast(dtype)


def in_one_piece(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Stacked in contiguous columns, which NumPy can use as they are.

    The list is emptied and a few columns are copied at a time, so that the table is never in memory twice.
    """
    pieces = stack(frames)
    frames.clear()
    columns: list[pl.Series] = []
    while pieces.width:
        names = pieces.columns[:_COLUMNS_AT_ONCE]
        columns.extend(pl.DataFrame([pieces.drop_in_place(name) for name in names]).rechunk())
    return pl.DataFrame(columns)


def stack_family(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One family's arguments, sorted by id."""
    family = stack(frames)
    ids = family["id"].rechunk()  # it is searched often; the other columns may stay in the pieces that were read
    return family.replace_column(0, ids) if ids.is_sorted() else family.sort("id", maintain_order=True)

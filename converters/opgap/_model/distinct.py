"""Finds the few distinct rows of a long table, in a fraction of the time and memory that a join takes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_Numbers = NDArray[np.uint32]
FEW_ROWS = 500  # Python goes through so many in less time than the calls to Polars take
_SMALL_TABLE = 1 << 16  # entries; such a table costs next to nothing, however few the rows
_PART_ROWS = 1 << 14  # so many stay in the processor's cache
_UNSEEN = 2**32 - 1


def distinct_rows(frame: pl.DataFrame) -> tuple[pl.DataFrame, _Numbers]:
    """The distinct rows in order of first appearance, and which of them each row is."""
    if frame.height <= FEW_ROWS:
        return _of_few_rows(frame)
    # Each row becomes one number below `count`, in which a column is a digit.
    numbers, count = np.zeros(frame.height, np.uint32), 1
    for column in frame:
        digit, base = _as_digit(column)
        if base > 1:
            numbers, count = _with_digit(numbers, count, digit, base)
    if count == 1:
        return frame.head(1), numbers
    first_rows = _renumber(numbers, count)
    return frame[pl.Series(first_rows)], numbers


def _of_few_rows(frame: pl.DataFrame) -> tuple[pl.DataFrame, _Numbers]:
    positions: dict[tuple[object, ...], int] = {}
    which = np.array([positions.setdefault(row, len(positions)) for row in frame.iter_rows()], np.uint32)
    if len(positions) == frame.height:
        return frame, which
    return frame[pl.Series(np.unique(which, return_index=True)[1].astype(np.uint32))], which


def _as_digit(column: pl.Series) -> tuple[_Numbers, int]:
    """Small numbers that are equal where the cells are, and a bound on them."""
    if column.dtype == pl.String:
        column = column.cast(pl.Categorical)
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = column.to_physical()
    lowest, highest = column.min(), column.max()
    if lowest is None or (lowest == highest and not column.has_nulls()):
        return np.zeros(1, np.uint32), 1
    if not (isinstance(lowest, int) and isinstance(highest, int) and _are_close(lowest, highest, len(column))):
        column, lowest, highest = column.rank("dense"), 1, len(column)
    column = column.cast(pl.UInt32)
    if column.has_nulls():
        highest += 1
        column = column.fill_null(highest)
    return column.to_numpy() - np.uint32(lowest), highest - lowest + 1


def _are_close(lowest: int, highest: int, rows: int) -> bool:
    return 0 <= lowest <= highest < 2**31 and highest - lowest < max(rows, _SMALL_TABLE)


def _with_digit(numbers: _Numbers, count: int, digit: _Numbers, base: int) -> tuple[_Numbers, int]:
    """The longer numbers, and their new count. It stays so low that a table of them all costs less than the rows."""
    if count == 1:
        return digit, base
    most = max(len(numbers), _SMALL_TABLE)
    if count * base > most:
        base = len(_renumber(digit, base))
    if count * base > most:
        count = len(_renumber(numbers, count))
    if count * base > most:
        used, positions = np.unique(numbers * np.int64(base) + digit, return_inverse=True)
        return positions.astype(np.uint32), len(used)
    numbers *= np.uint32(base)
    numbers += digit
    return numbers, count * base


def _renumber(numbers: _Numbers, count: int) -> _Numbers:
    """In place, as 0, 1, 2 and so on in order of first appearance. Returns the row in which each first appears."""
    new_number = np.full(count, _UNSEEN, np.uint32)
    first_rows, seen = [], 0
    for start in range(0, len(numbers), _PART_ROWS):
        part = numbers[start : start + _PART_ROWS]
        renumbered = new_number.take(part)
        if renumbered.max() == _UNSEEN:
            rows = np.flatnonzero(renumbered == _UNSEEN).astype(np.uint32)
            unseen = part.take(rows)
            np.minimum.at(new_number, unseen, rows)  # for a moment, each one's entry is its first row
            rows = rows[new_number.take(unseen) == rows]
            new_number[part.take(rows)] = np.arange(seen, seen + len(rows))
            first_rows.append(rows + np.uint32(start))
            seen += len(rows)
            renumbered = new_number.take(part)
        part[:] = renumbered
    return np.concatenate(first_rows)

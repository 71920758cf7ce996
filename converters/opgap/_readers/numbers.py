"""Columns of numbers as text. Times go straight to integer nanoseconds, never through a float."""

from typing import cast

import polars as pl

from opgap._model.units import MAX_NS

EPOCH_NS = 10**18  # September 2001. A later time is Unix time: no machine has been up for that long.

_DIGITS = {"ns": 0, "us": 3, "ms": 6, "s": 9}

# Forms that can be read in one way only. `1.234` and `1,234` are in neither.
_SURE = (
    r"^[+-]?(?:(?:\d{{4,}}|0?)[{0}]\d+|\d+[{0}](?:\d{{1,2}}|\d{{4,}})|[\d{1}]+[{1}]\d{{3}}[{0}]\d+)(?:[eE][+-]?\d+)?$"
)
_GROUPED = r"^[+-]?\d{{1,3}}(?:[{0}]\d{{3}}){{2,}}$"


def nanoseconds(text: pl.Series, unit: str) -> pl.Series:
    """Null where the text is not a number, or too large to be a time."""
    value = text.cast(pl.Decimal(38, _DIGITS[unit]), strict=False).to_physical().cast(pl.Int64, strict=False)
    if value.null_count() == len(value) or max(-cast(int, value.min()), cast(int, value.max())) <= MAX_NS // 2:
        return value
    return value.set((value > MAX_NS // 2) | (value < -MAX_NS // 2), None)


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that some cell proves, if any does."""
    votes = {
        mark: (cells.str.contains(_SURE.format(mark, other)) | cells.str.contains(_GROUPED.format(other))).sum()
        for mark, other in (".,", ",.")
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def plain(text: pl.Expr, mark: str) -> pl.Expr:
    """Numbers without padding or thousands separators, and with a decimal point."""
    other = "," if mark == "." else "."
    text = text.str.strip_chars().str.strip_prefix("'").str.replace(r'^="(.*)"$', "$1").str.strip_chars()
    separators = f"[{other} '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
    grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(?:{separators}\d{{3}})+(?:[{mark}]\d*)?$")
    text = pl.when(grouped).then(text.str.replace_all(separators, "")).otherwise(text)
    return text.str.replace(mark, ".", literal=True)

"""Columns of numbers as text. Times go straight to integer nanoseconds, never through a float."""

import polars as pl

from opgap._model.units import MAX_NS

EPOCH_NS = 10**18  # September 2001. A later time is Unix time: no machine has been up for that long.

_DECIMALS = {"ns": 0, "us": 3, "ms": 6, "s": 9}  # how many of them make whole nanoseconds
_MAX_DECIMAL_DIGITS = 38
_MAX_TIME_NS = MAX_NS // 2  # so that a start plus a duration is still within MAX_NS
_OTHER_MARK = {".": ",", ",": "."}  # beside each decimal mark, the one that groups thousands


def nanoseconds(text: pl.Series, unit: str) -> pl.Series:
    """Null where the text is not a number, or too large to be a time."""
    # A decimal is stored as the integer of its digits, which is the number of nanoseconds.
    decimals = text.cast(pl.Decimal(_MAX_DECIMAL_DIGITS, _DECIMALS[unit]), strict=False)
    times = decimals.to_physical().cast(pl.Int64, strict=False)
    too_large = (times > _MAX_TIME_NS) | (times < -_MAX_TIME_NS)
    if too_large.any():
        return times.set(too_large, None)
    return times


def floats(text: pl.Series) -> pl.Series:
    """Null where the text is not a number."""
    return text.cast(pl.Float64, strict=False)


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that most cells prove, if any does."""
    points = cells.str.contains(_proof_of(".")).sum()
    commas = cells.str.contains(_proof_of(",")).sum()
    if commas > points:
        return ","
    if points:
        return "."
    return None


def _proof_of(mark: str) -> str:
    """Matches the numbers that make sense only with this decimal mark. `1.234` and `1,234` prove neither."""
    other = _OTHER_MARK[mark]
    forms = (
        rf"(?:\d{{4,}}|0?)[{mark}]\d+",  # 1234.567 and 0.123: thousands never begin so
        rf"\d+[{mark}](?:\d{{1,2}}|\d{{4,}})",  # 1.23 and 1.2345: thousands have three digits
        rf"[\d{other}]+[{other}]\d{{3}}[{mark}]\d+",  # 1,234.567
    )
    with_decimals = rf"(?:{'|'.join(forms)})(?:[eE][+-]?\d+)?"
    with_several_groups = rf"\d{{1,3}}(?:[{other}]\d{{3}}){{2,}}"  # 1,234,567
    return rf"^[+-]?(?:{with_decimals}|{with_several_groups})$"


def plain(text: pl.Expr, mark: str) -> pl.Expr:
    """Numbers without padding or thousands separators, and with a decimal point."""
    other = _OTHER_MARK[mark]
    # '123 and ="123" are how a spreadsheet is told to keep a number as text.
    text = text.str.strip_chars().str.strip_prefix("'").str.replace(r'^="(.*)"$', "$1").str.strip_chars()
    separators = f"[{other} '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
    grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(?:{separators}\d{{3}})+(?:[{mark}]\d*)?$")
    text = pl.when(grouped).then(text.str.replace_all(separators, "")).otherwise(text)
    return text.str.replace(mark, ".", literal=True)

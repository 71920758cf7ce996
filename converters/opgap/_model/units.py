"""Durations, sizes and shares, as people type and read them."""

import re
from decimal import Decimal

from opgap._model.errors import UsageError, quoted

MAX_NS = 2**62 - 1  # any two times within this bound can be added or subtracted in 64 bits
NS_PER = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
BYTES_PER = {"b": 1} | {f"{p}{i}b": 1024**n for n, p in enumerate("kmgt", 1) for i in ("", "i")}

_QUANTITY = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*(\S*)\s*")


def time_unit(text: str) -> str:
    """`us` for any way of writing it."""
    return text.lower().replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u")


def _quantity(text: str, units: dict[str, int], example: str) -> int:
    match = _QUANTITY.fullmatch(text)
    if match and not Decimal(match[1]) and not match[2]:
        return 0
    if not match or time_unit(match[2]) not in units:
        raise UsageError(f"{quoted(text)} needs a number and a unit, such as {example}.")
    value = round(Decimal(match[1]) * units[time_unit(match[2])])
    if abs(value) > MAX_NS // 2:
        raise UsageError(f"{quoted(text)} is too large.")
    return value


def parse_duration(text: str) -> int:
    """Nanoseconds of `779.58ms`, exactly."""
    return _quantity(text, NS_PER, "779.58ms (ns, us, ms or s)")


def parse_size(text: str) -> int:
    """Bytes of `32GB`. As with memory chips, a GB is 1024 MB."""
    return _quantity(text, BYTES_PER, "32GB (B, KB, MB, GB or TB)")


def duration(ns: float) -> str:
    """`779.580 ms`."""
    for unit in ("s", "ms", "us"):
        if abs(ns) >= NS_PER[unit]:
            return f"{ns / NS_PER[unit]:,.3f} {unit}"
    return f"{ns:.0f} ns"


def time_range(start_ns: int, end_ns: int) -> str:
    """`2.22010 s to 2.22043 s`: with as many decimals as give its length to about a tenth."""

    def moment(ns: int) -> str:
        unit = next((unit for unit in ("s", "ms", "us") if ns >= NS_PER[unit]), "ns")
        most = len(str(NS_PER[unit])) - 1
        needed = most - len(str(end_ns - start_ns)) + 2 if end_ns > start_ns else 0
        return f"{Decimal(ns) / NS_PER[unit]:,.{min(max(needed, 3), most)}f} {unit}"

    return f"{moment(start_ns)} to {moment(end_ns)}"


def size(count: float) -> str:
    for unit in ("tb", "gb", "mb", "kb"):
        if abs(count) >= BYTES_PER[unit]:
            return f"{count / BYTES_PER[unit]:.1f} {unit.upper()}"
    return f"{count:.0f} B"


def signed(ns: float) -> str:
    return duration(ns) if ns < 0 else f"+{duration(ns)}"


def tilde(estimated: object) -> str:
    """What stands before a figure: `~` if it is an estimate."""
    return "~" if estimated else ""


def share(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole else "-"


def rate(per_second: float, unit: str) -> str:
    """`12.3 GB/s`. As on data sheets, a G is 1000 M."""
    for prefix, scale in (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if per_second >= scale:
            return f"{per_second / scale:.1f} {prefix}{unit}"
    return f"{per_second:.1f} {unit}"

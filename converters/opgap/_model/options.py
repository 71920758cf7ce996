"""What the user asked for when loading, parsed and checked once."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from opgap._model import units
from opgap._model.errors import UsageError, quoted
from opgap._model.text import storable
from opgap._model.units import MAX_NS

if TYPE_CHECKING:  # `--help` reads this module, and should not wait for msgspec
    from opgap._model.metadata import Weight

Duration = str | timedelta
RunRanges = tuple[tuple[int, int], ...]  # each first and last, inclusive
# What becomes of the vendor's arguments. Those that are only `written` to a file may have narrow integers, in which a
# caller's arithmetic would overflow. A reader may leave out those that are `unused`. A trace that is only
# `summarized` also needs no memory counters, and its gaps need no arguments of their own.
ArgumentUse = Literal["kept", "written", "unused", "summarized"]
# The calls of operators that one process of `opgap run` keeps. ONNX Runtime holds about 3 KB for each.
MAX_OPERATORS = 50_000
# Many short rounds: on a busy machine, their median ratio is steadier than that of a few long ones.
BENCH_ROUNDS = 40
LAST_RUN = 2**31 - 1
_RATE = re.compile(
    r"(?P<number>\d{1,9}(\.\d{0,9})?|\.\d{1,9})\s*(?P<prefix>[kmgtp])((fl)?op(s|s?/s)|(?P<bytes>b(/s|ps)))",
    re.IGNORECASE | re.ASCII,
)


def nanoseconds(value: Duration) -> int:
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1) * 1000
    return units.parse_duration(str(value))


@dataclass(frozen=True)
class ReadOptions:
    """What to read, and what the files do not say themselves."""

    format: str | None = None
    latency_ns: int | None = None
    time_unit: str | None = None
    runs: RunRanges | str | None = None  # or the name of a class
    between: tuple[int, int] | None = None
    notes: tuple[str, ...] = ()
    run_marker: re.Pattern[str] | None = None
    arguments: ArgumentUse = "kept"

    def for_writing(self, *, args: bool) -> "ReadOptions":
        """For a trace that is written to a file, with or without the vendor's arguments, and then dropped."""
        return replace(self, arguments="written" if args else "unused")

    @classmethod
    def parse(
        cls,
        *,
        format: str | None = None,
        latency: Duration | None = None,
        time_unit: str | None = None,
        runs: str | int | None = None,
        between: str | None = None,
        note: str | Sequence[str] | None = None,
        run_marker: str | None = None,
    ) -> "ReadOptions":
        latency_ns = None
        if latency is not None:
            latency_ns = nanoseconds(latency)
            if latency_ns <= 0:
                raise UsageError("--latency must be above zero, such as 779.58ms.")
        if time_unit is not None:
            time_unit = units.time_unit(time_unit)
            if time_unit not in units.NS_PER:
                raise UsageError(f"--time-unit is {quoted(time_unit)}. Use ns, us, ms or s.")
        notes = [note] if isinstance(note, str) else note
        return cls(
            format=format,
            latency_ns=latency_ns,
            time_unit=time_unit,
            runs=None if runs is None else _runs(str(runs)),
            between=None if between is None else _between(between),
            notes=tuple(map(storable, notes or ())),
            run_marker=None if run_marker is None else _pattern(run_marker),
        )


@dataclass(frozen=True)
class AnalysisOptions:
    """How to interpret a trace: what counts as steady, and what the trace does not say itself."""

    warmup: int | None = None
    device_memory: int | None = None
    peak_flops_per_s: float | None = None
    peak_bytes_per_s: float | None = None
    model: Path | None = None
    model_weights: Mapping[str, tuple["Weight", ...]] = field(default_factory=dict)  # read from it, by operator name

    def with_model(self, model: str | os.PathLike[str] | None) -> "AnalysisOptions":
        return replace(self, model=None if model is None else Path(model))

    @classmethod
    def parse(
        cls, warmup: int | None = None, device_memory: str | None = None, peak: str | None = None
    ) -> "AnalysisOptions":
        if warmup is not None and warmup < 0:
            raise UsageError("--warmup is a number of runs, so 0 or more.")
        capacity = None if device_memory is None else units.parse_size(str(device_memory))
        if capacity is not None and capacity <= 0:
            raise UsageError("--device-memory must be above zero, such as 32GB.")
        rates = {} if peak is None else _peak(str(peak))
        return cls(warmup, capacity, rates.get("flops"), rates.get("bytes"))


def _peak(text: str) -> dict[str, float]:
    """As on data sheets, a T is 1000 G."""
    rates: dict[str, float] = {}
    for part in text.split(","):
        match = _RATE.fullmatch(part.strip())
        kind = "bytes" if match and match["bytes"] else "flops"
        if not match or kind in rates or not float(match["number"]):
            raise UsageError(
                f"--peak is {quoted(text)}. Give a rate of arithmetic, of memory or one of each, above zero and with "
                "a point for decimals: 60TFLOPS,2TB/s or 0.5TFLOPS or 40GB/s."
            )
        rates[kind] = float(match["number"]) * 1000 ** ("kmgtp".index(match["prefix"].lower()) + 1)
    return rates


def _runs(text: str) -> RunRanges | str:
    if re.fullmatch(r"[\d\s,.:+-]*", text):
        return tuple(_run_range(part, text) for part in text.split(","))
    return text.strip()


def _run_range(part: str, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(?P<first>\d{1,9})\s*(?P<dash>-\s*(?P<last>\d{1,9})?)?\s*", part)
    if match:
        first = last = int(match["first"])
        if match["dash"]:
            last = int(match["last"] or LAST_RUN)
        if 1 <= first <= last:
            return first, last
    raise UsageError(f"--runs is {quoted(text)}. Runs count from 1: write 3, 2-5 or 2-, or 2-5,8-9, or a class's name.")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"--run-marker is {quoted(text)}, which is no regular expression ({error}). "
            "Put a backslash before [, ( or |."
        ) from None


def _between(text: str) -> tuple[int, int]:
    first, dots, last = text.partition("..")
    if dots:
        start = units.parse_duration(first) if first.strip() else 0
        end = units.parse_duration(last) if last.strip() else MAX_NS
        if 0 <= start < end:
            return start, end
        if 0 <= end <= start:
            raise UsageError(f"--between is {quoted(text)}, which holds no time. Write a later end, such as 1s..2s.")
    raise UsageError(f"--between is {quoted(text)}. Write a range of trace time, such as 1s..2s or 500ms..")

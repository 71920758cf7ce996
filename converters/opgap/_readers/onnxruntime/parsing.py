"""Decodes an ONNX Runtime profile into one wide table, a row for each event, in the file's order."""

import json
import re
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from opgap._model import tensors
from opgap._model.builder import Builder, stack
from opgap._model.columns import per_value
from opgap._model.trace import TEXT
from opgap._model.vocabulary import counted
from opgap._readers import values
from opgap._readers.capture.files import File
from opgap._readers.events import EventStream

_BATCH_EVENTS = 10_000
_ABSENT = msgspec.Raw(b"")
_INTEGER = re.compile(r"mem_\w+|\w+_size|\w+_index|(grid|block)_[xyz]|max_num_events|dropped_event_count")
_SHAPES = {"input_type_shape": "input", "output_type_shape": "output"}
_POOL = "thread_scheduling_stats"
_POOL_COLUMNS = {
    "Distribution": "pool_distribution_us",
    "DistributionEnqueue": "pool_enqueue_us",
    "Run": "pool_run_us",
    "Wait": "pool_wait_us",
    "WaitRevoke": "pool_revoke_us",
}
_RAW_NAME = re.compile(r'(\{"cat" : .*?"name" :")(.*)(","args" : \{.*\})', re.DOTALL)

_Microseconds = Annotated[float, msgspec.Meta(ge=-2e15, le=4e15)]
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_MainThread = msgspec.defstruct(
    "_MainThread", [(name, _Int64 | None, None) for name in _POOL_COLUMNS], gc=False, frozen=True
)


class _Pool(msgspec.Struct, gc=False):
    main_thread: _MainThread = _MainThread()  # type: ignore[valid-type]


@dataclass
class Parsed:
    """`events` has `cat`, `name`, `pid`, `tid`, `start_ns` and `dur_ns`; `args` has the same rows."""

    events: pl.DataFrame
    args: pl.DataFrame
    cut_off: bool
    session_starts: list[int]


class _Decoder:
    """Decodes into structs, several times faster than into dicts. It learns the arguments as it meets them."""

    def __init__(self) -> None:
        self.types: dict[str, Any] = {}
        self.repaired: set[str] = set()
        self._rebuild()

    def _rebuild(self) -> None:
        fields = [
            (f"f{n}", kind, _ABSENT if kind is msgspec.Raw else None) for n, kind in enumerate(self.types.values())
        ]
        names = {f"f{n}": name for n, name in enumerate(self.types)}
        args = msgspec.defstruct("Args", fields, rename=names, gc=False, frozen=True, forbid_unknown_fields=True)
        event = msgspec.defstruct(
            "Event",
            [
                ("name", str),
                ("ts", _Microseconds),
                ("dur", _Microseconds),
                ("cat", str, ""),
                ("pid", _Int64, 0),
                ("tid", _Int64, 0),
                ("args", args, args()),
            ],
            gc=False,
        )
        self._typed = msgspec.json.Decoder(list[event], strict=False)  # type: ignore[valid-type]

    def decode(self, array: bytes) -> list[Any]:
        try:
            return self._typed.decode(array)
        except msgspec.ValidationError:
            self._learn(msgspec.json.decode(array))
            return self._typed.decode(array)

    def _learn(self, events: list[Any]) -> None:
        before = dict(self.types)
        for event in events:
            args = event.get("args") if isinstance(event, dict) else None
            for name, value in args.items() if isinstance(args, dict) else ():
                if name not in self.types and name.isprintable() and not set(name) & set('"\\'):
                    usual = msgspec.Raw if name in _SHAPES else _Pool | str | None if name == _POOL else Any
                    self.types[name] = _Int64 | None if _INTEGER.fullmatch(name) else usual
                if self.types.get(name, Any) not in (Any, msgspec.Raw):
                    try:
                        msgspec.convert(value, self.types[name], strict=False)
                    except msgspec.ValidationError:
                        self.types[name] = Any
        if self.types != before:
            self._rebuild()

    def repair(self, text: str) -> str | None:
        """Up to release 1.30, names were written without escaping; around 1.11, shape lists had stray commas."""
        if not (match := _RAW_NAME.fullmatch(text)):
            return None
        name = match[2].replace("\r\n", "\n")
        self.repaired.add(name)
        args = re.sub(r"(?<=[\[,])\s*,|,\s*(?=\])", "", match[3])
        return match[1] + json.dumps(name)[1:-1] + args


def parse(file: File, builder: Builder) -> Parsed:
    decoder = _Decoder()
    stream = EventStream(file, decoder.decode, decoder.repair)
    tables: list[pl.DataFrame] = []
    pending: list[Any] = []
    for batch in stream:
        if pending and (len(pending) >= _BATCH_EVENTS or type(batch[0]) is not type(pending[0])):
            tables.append(_table(pending, file))
            pending = []
        if type(batch[0]) is not type(batch[-1]):  # the decoder learnt something in mid-batch
            tables += [_table([event], file) for event in (*pending, *batch)]
            pending = []
        else:
            pending += batch
    if pending:
        tables.append(_table(pending, file))
    if not tables:
        raise file.error("none of its events can be read. Record the profile again.")
    stream.report(builder)
    table = stack(tables)
    del tables, pending
    own = [name for name in table.columns if not name.startswith("=")]
    events = _literal_names(table.select(own).rechunk(), table.columns, decoder.repaired, builder)
    args = _spell_shapes(table.drop(own).rename(lambda name: name[1:]))
    return Parsed(events, args, stream.cut_off, stream.session_starts)


def _table(events: list[Any], file: File) -> pl.DataFrame:
    """Arguments get a leading `=`, which keeps them apart from the event's own fields."""

    def nanoseconds(name: str) -> Any:
        micro = np.fromiter(map(attrgetter(name), events), np.float64, len(events))
        whole = np.floor(micro)
        return whole.astype(np.int64) * 1000 + np.rint((micro - whole) * 1000).astype(np.int64)

    columns = [
        *(pl.Series(name, list(map(attrgetter(name), events)), pl.String).cast(TEXT) for name in ("cat", "name")),
        *(pl.Series(name, list(map(attrgetter(name), events)), pl.Int64) for name in ("pid", "tid")),
        pl.Series("start_ns", nanoseconds("ts")),
        pl.Series("dur_ns", nanoseconds("dur")),
    ]
    args = list(map(attrgetter("args"), events))
    for field in msgspec.structs.fields(args[0]):
        cells, name = list(map(attrgetter(field.name), args)), f"={field.encode_name}"
        if field.type is msgspec.Raw:
            texts = pl.Series([b"\0".join(cells).decode()]).str.split("\0")[0]
            columns.append(texts.cast(TEXT).alias(name))
        elif field.type is Any:
            columns.append(values.column(name, cells, file.place))
        elif field.encode_name != _POOL:
            columns.append(pl.Series(name, cells, pl.Int64))
        elif _Pool in set(map(type, cells)):
            idle = _MainThread()
            threads = [cell.main_thread if type(cell) is _Pool else idle for cell in cells]
            for theirs, ours in _POOL_COLUMNS.items():
                columns.append(pl.Series(f"={ours}", list(map(attrgetter(theirs), threads)), pl.Int64))
    return pl.DataFrame(columns)


def _literal_names(events: pl.DataFrame, columns: list[str], repaired: set[str], builder: Builder) -> pl.DataFrame:
    """In a release that does not escape names, `dir\\new` decodes without error, but to the wrong name."""
    wasm = events["pid"][0] == 42  # has no memory arguments in any release
    escapes = not repaired and (wasm or "=mem_bytes_in_use" in columns)
    names = events["name"].unique().cast(pl.String)
    wrong = set() if escapes else set(names.filter(names.str.contains(r"[\x00-\x1f\\]")).to_list()) - repaired
    count = len(wrong | repaired)
    builder.warn(
        "unescaped_names",
        f"{counted(count, 'event name')} had characters that this ONNX Runtime release does not escape, "
        "or a broken shape list. They were read literally.",
        count,
    )
    if not wrong:
        return events
    return events.with_columns(
        per_value(events["name"], lambda name: json.dumps(name, ensure_ascii=False)[1:-1] if name in wrong else name)
    )


def _spell_shapes(args: pl.DataFrame) -> pl.DataFrame:
    def pairs(text: str) -> list[tuple[str, list[str]]]:
        return [(kind, re.findall(r"-?\d+", dims)) for kind, dims in re.findall(r'"([^"]*)"\s*:\s*\[([^]]*)]', text)]

    for theirs, side in _SHAPES.items():
        if theirs in args.columns:
            given = args[theirs]
            args = args.drop(theirs).with_columns(
                per_value(given, lambda t: tensors.shapes(d for _, d in pairs(t)) or None).alias(f"{side}_shapes"),
                per_value(given, lambda t: tensors.types(k for k, _ in pairs(t)) or None).alias(f"{side}_types"),
            )
    return args

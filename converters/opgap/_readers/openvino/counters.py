"""Reads lists of counters from CSV, JSON and printed Python: benchmark_app's, and users' own dumps."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from opgap._model.errors import quoted
from opgap._model.options import Options
from opgap._readers import numbers, tables
from opgap._readers.capture import limits
from opgap._readers.capture.files import File
from opgap._readers.openvino.layout import NAME_KEYS, is_node_header
from opgap._readers.openvino.nodes import Counters, Node
from opgap._readers.openvino.times import Time, parse_time, settle_unit, unit_named

_STATUSES = {"0": "NOT_RUN", "1": "OPTIMIZED_OUT", "2": "EXECUTED"}
_LISTS = ("profilinginfo", "nodes", "layers", "counters", "perfcounts", "avgperformance", "detailedperformance")


@dataclass
class Row:
    where: str
    cells: dict[str, Any]  # by `tables.key`

    def first(self, *keys: str) -> str:
        return next((str(self.cells[key]) for key in keys if self.cells.get(key) is not None), "")

    def timed(self, stem: str) -> tuple[object, str | None] | None:
        """The cell whose key begins with `stem`, and the unit in the rest of that key."""
        for key, cell in self.cells.items():
            if key.startswith(stem) and (key == stem or unit_named(key[len(stem) :])) and cell not in (None, ""):
                return cell, unit_named(key[len(stem) :])
        return None


def read_counters(file: File, form: str, options: Options) -> Counters:
    text = file.text()
    latencies: list[int] = []
    remarks: dict[str, str] = {}
    totals: dict[int, Row] = {}
    if header := tables.find_header(file, is_node_header):
        blocks = _csv_blocks(file, text, header, remarks, totals)
    else:
        blocks = list(_document_blocks(file, _documents(file, text), latencies))
    last_total = totals.get(len(blocks) - 1)
    blocks = [part for block in blocks if block for part in _repetitions(block)]
    if not blocks:
        raise file.error("it lists no node. Run the model with PERF_COUNT on, and save the counters again.")
    if all("executionindex" in row.cells for row in blocks[0]):
        blocks = [sorted(block, key=lambda row: row.first("executionindex").zfill(9)) for block in blocks]
    counters = to_counters(file, blocks, _unit_of_form(form, blocks[0][0]), options, latencies)
    counters.remarks |= remarks
    if header and form == "counters" and not counters.coarse:
        _check_total(file, counters, last_total, options)
    counters.in_order = form != "sorted"
    counters.drops_seconds = form == "sorted" and "Status." in text  # only the Python tool writes that prefix
    if form == "counters" and len(blocks[0]) == 1 and re.search(r'"report_type"\s*:\s*"average"', text):
        raise file.error(
            "this report kept only its first node: a fault of Python benchmark_app's average JSON. "
            "Run again with -report_type detailed_counters, or without -json_stats."
        )
    return counters


def _repetitions(rows: list[Row]) -> list[list[Row]]:
    """A dump that was appended to after each inference lists the same nodes again and again."""
    names = [row.first(*NAME_KEYS) for row in rows]
    period = names.index(names[0], 1) if names.count(names[0]) > 1 else 0
    if period > 1 and names == names[:period] * (len(names) // period):
        return [rows[first : first + period] for first in range(0, len(rows), period)]
    return [rows]


def _check_total(file: File, counters: Counters, total: Row | None, options: Options) -> None:
    """benchmark_app ends each table with its sum, which tells whether rows were lost."""
    nodes = counters.blocks[-1]
    if total is None or not total.timed("realtime"):
        counters.remarks["no_total"] = (
            f"{file.path.name} has no Total row. If it is cut off, the lost nodes count as host overhead."
        )
        return
    stated = to_counters(file, [[total]], "ms", options, []).blocks[0][0].real_ns
    if stated > 1.01 * sum(node.real_ns for node in nodes) + 1000 * len(nodes):
        counters.remarks["cut_off"] = (
            f"{file.path.name}: its Total is more than the sum of its rows, so nodes are missing."
        )


def _unit_of_form(form: str, row: Row) -> str | None:
    if form in ("counters", "sorted"):
        return "ms"
    return "us" if {"executionindex", "layertype"} <= set(row.cells) else None  # get_perf_counts()


def to_counters(
    file: File, blocks: list[list[Row]], unit: str | None, options: Options, latencies: list[int]
) -> Counters:
    """`unit` is that of bare numbers, where the form fixes it."""
    rows = [row for block in blocks for row in block]
    cells = [str(found[0]).strip() for row in rows if (found := row.timed("realtime"))]
    mark = numbers.decimal_mark(pl.Series(cells, dtype=pl.String)) or (
        "," if any(re.fullmatch(r"\d+,\d+", c) for c in cells) else "."
    )
    counters = Counters([], latencies_ns=latencies if len(latencies) == len(blocks) else latencies[-1:])

    def time(row: Row, stem: str) -> Time | None:
        if not (found := row.timed(stem)):
            return None
        try:
            parsed = parse_time(found[0], mark)
        except ValueError as error:
            raise file.error(f"{error}. Save the counters again.", row.where) from None
        if parsed.unit == "s" and found[1] == "ms" and unit == "ms":
            counters.coarse = True  # release 2022.1 divides a timedelta by 1000
            return Time(parsed.value * 1000, "s")
        return Time(parsed.value, parsed.unit or found[1])

    times = {id(row): (time(row, "realtime"), time(row, "cputime")) for row in rows}
    if missing := next((row for row in rows if times[id(row)][0] is None), None):
        raise file.error(
            f"{quoted(missing.first(*NAME_KEYS))} has no real time. Save the counters again.", missing.where
        )
    bare = [real for row in blocks[-1] if (real := times[id(row)][0]) and not real.unit]
    unit = unit or options.time_unit
    if bare and not unit:
        if not (settled := settle_unit(bare, latencies[-1] if latencies else None)):
            example = max(time.value for time in bare)
            raise file.error(f"its times, such as {example}, have no unit. Give it with --time-unit s, ms, us or ns.")
        unit = settled[0]
        counters.remarks["time_unit"] = (
            f"The times have no unit. They were read as {unit}: {settled[1]}. --time-unit overrides."
        )

    def node(row: Row) -> Node:
        real, cpu = times[id(row)]
        status = row.first("status", "execstatus").rpartition(".")[2].upper()
        try:
            return Node(
                name=row.first(*NAME_KEYS),
                node_type=row.first("nodetype", "layertype", "type", "optype"),
                exec_type=row.first("exectype"),
                status=_STATUSES.get(status, status or "EXECUTED"),
                real_ns=real.nanoseconds(unit or "us") if real else 0,
                cpu_ns=cpu.nanoseconds(unit or "us") if cpu else None,
            )
        except ValueError as error:
            raise file.error(f"{error}. Check the unit, or give it with --time-unit.", row.where) from None

    counters.blocks = [[node(row) for row in block] for block in blocks]
    return counters


def _csv_blocks(
    file: File, text: str, header: tables.Header, remarks: dict[str, str], totals: dict[int, Row]
) -> list[list[Row]]:
    keys = [key or ("percent" if title else "") for key, title in zip(header.keys, header.titles, strict=True)]
    while not keys[-1]:
        keys.pop()
    name_at = next(keys.index(key) for key in NAME_KEYS if key in keys)
    # benchmark_app does not quote names, which may hold the delimiter. Other writers do.
    unquoted = name_at == 0 and header.delimiter == ";"
    blocks: list[list[Row]] = [[]]
    lines = text.split("\n")
    for number, line in enumerate(lines[header.line :], header.line + 1):
        cells = (
            line.split(";")
            if unquoted and not line.lstrip().startswith('"') and ';"' not in line[-40:]
            else tables.split(line, header.delimiter)
        )
        cells = [cell.strip() for cell in cells]
        while len(cells) > len(keys) and not cells[-1]:
            cells.pop()
        filled = [cell for cell in cells if cell.strip('"')]
        row = Row(f"line {number}", dict(zip(keys, cells, strict=False)))
        if [tables.key(cell) for cell in cells[: len(keys) - 1]] == header.keys[: len(keys) - 1]:
            blocks.append([])
        elif len(filled) < 2:
            continue  # blank, or a line of text
        elif row.first(*NAME_KEYS).lower() in ("total", "sum") and not row.first(
            "status", "execstatus", "nodetype", "layertype", "type"
        ):
            totals[len(blocks) - 1] = row
        elif len(cells) < len(keys) and number == len(lines):
            remarks["cut_off"] = f"{file.path.name} is cut off in line {number}. Later nodes are missing."
        elif len(cells) < len(keys) - 1 or (len(cells) > len(keys) and name_at):
            raise file.error(
                f"{len(cells)} cells stand under {len(keys)} columns. Save the counters again.", f"line {number}"
            )
        else:
            extra = max(len(cells) - len(keys), 0)
            cells[: extra + 1] = [header.delimiter.join(cells[: extra + 1])]
            blocks[-1].append(Row(f"line {number}", dict(zip(keys, cells, strict=False))))
    return blocks


def _documents(file: File, text: str) -> list[Any]:
    """JSON, JSON Lines, or what `pprint` made."""
    if re.match(r"\s*[\[{][\s\[{]*'", text):
        limits.check_nesting(text.encode(), file.place)
        try:
            return [ast.literal_eval(text.strip())]
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            raise file.error(
                "it is not a whole Python literal. Save the counters with json.dump(..., default=str)."
            ) from None
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) > 1 and all(re.fullmatch(r"\s*(\{.*\}|\[.*\])\s*", line) for line in lines):
        documents = [file.json(line) for line in lines]
        return [documents] if all(map(_is_node, documents)) else documents
    return [file.json(text)]


def _keyed(value: dict[Any, Any]) -> dict[str, Any]:
    return {tables.key(str(name)): cell for name, cell in value.items()}


def _is_node(value: Any) -> bool:
    return isinstance(value, dict) and any(key.startswith("realtime") for key in _keyed(value))


def _document_blocks(file: File, value: Any, latencies: list[int]) -> Iterator[list[Row]]:
    """Every list of nodes in a document, however it is wrapped, and the latency beside each."""
    if isinstance(value, list):
        if value and _is_node(value[0]):
            if not all(isinstance(node, dict) for node in value):
                raise file.error("its list of nodes holds something else too. Save the counters again.")
            yield [Row(f"node {number}", _keyed(node)) for number, node in enumerate(value, 1)]
        else:
            for item in value:
                yield from _document_blocks(file, item, latencies)
    elif isinstance(value, dict) and value:
        if all(map(_is_node, value.values())):
            yield [Row(f"node {quoted(name)}", {"nodename": name} | _keyed(node)) for name, node in value.items()]
            return
        keyed = _keyed(value)
        if found := Row("", keyed).timed("latency"):
            try:
                latencies.append(parse_time(found[0]).nanoseconds(found[1] or "ms"))  # as `request.latency` is
            except ValueError as error:
                raise file.error(f"its latency: {error}. Correct it, or remove it and give --latency.") from None
        for inner in [keyed[key] for key in _LISTS if key in keyed] or keyed.values():
            yield from _document_blocks(file, inner, latencies)

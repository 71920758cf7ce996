"""Reads CSV as vendors write it and as spreadsheets save it. Cells come back as text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import polars as pl

from opgap._model.errors import InputError, quoted
from opgap._readers import numbers, padding
from opgap._readers.capture import limits
from opgap._readers.capture.files import File
from opgap._system.threads import worked_ahead

DELIMITERS = ",;\t|"
NULLS = ["N/A", "NA", "n/a", "#N/A", ""]  # the first is how vendors spell it
ROW = "_row"  # the column that holds each row's line number
_HEADER_LINES = 60  # how far down a header may stand
_BLOCK_BYTES = 1 << 20
_BATCH_BLOCKS = 24
_TAB_SAMPLE_ROWS = 10
_SAMPLE_ROWS = 2000
_LINE_END = re.compile(rb"\r\n|\n|\r(?=[^\n])")  # a \r at the end of a block may be half of a \r\n
_ANY_MARK = "[.,]"
_DECIMAL_COLUMNS = re.compile("time|duration|start|ratio|[km]b$")  # the keys of those that may show a decimal mark


@lru_cache(maxsize=4096)
def key(title: str) -> str:
    """A column's title without what people and versions vary: case, spacing, punctuation."""
    plain = unicodedata.normalize("NFKC", title).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\W_]+", "", plain)


def split(line: str, delimiter: str) -> list[str]:
    line = padding.unpad_quoted_cells(line.encode(), delimiter).decode()
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:  # a line end or a huge field within the line
        return [cell.strip() for cell in line.split(delimiter)]


@dataclass(frozen=True)
class Header:
    line: int  # counted from 1
    delimiter: str
    titles: list[str]

    @cached_property
    def keys(self) -> list[str]:
        return [key(title) for title in self.titles]


def header_candidates(file: File) -> tuple[Header, ...]:
    """Each of the first lines that could be a header, split at its most frequent delimiter."""
    return _header_candidates(file.head)


@lru_cache(maxsize=4)  # every reader of tables asks about each file
def _header_candidates(head: str) -> tuple[Header, ...]:
    is_json_or_xml = re.match(r"\s*([{<]|\[\s*\{)", head)
    if is_json_or_xml:
        return ()
    candidates = []
    lines = re.split(r"\r\n|\n|\r", head, maxsplit=_HEADER_LINES)[:_HEADER_LINES]
    for number, line in enumerate(lines, 1):
        unpadded = re.sub(r"\t(?=[,;|])|(?<=[,;|])\t", "", line)  # a tab beside another delimiter is padding
        delimiter = max(DELIMITERS, key=unpadded.count)
        if delimiter in line:
            candidates.append(Header(number, delimiter, split(line, delimiter)))
    return tuple(candidates)


def find_header(file: File, wanted: Callable[[set[str]], object]) -> Header | None:
    return next((header for header in header_candidates(file) if wanted(set(header.keys))), None)


class Table:
    """The rows under a header, in batches whose columns are named by `key`. No cell has blanks around it."""

    def __init__(self, file: File, header: Header) -> None:
        self.file = file
        self.header = header
        self.titles: dict[str, str] = {}  # by key
        for position, title in enumerate(header.titles, 1):
            name = key(title)
            if not name or name in self.titles:
                name = f"column{position}"
            self.titles[name] = title
        self.cut_rows = 0
        self.tab_ended: set[str] = set()  # the columns whose first cells had a tab behind them
        # A reader may note here what a column turned out to be. Later batches then come typed, if they can.
        self.types: dict[str, pl.DataType] = {}
        self._decimal_mark: str | None = None  # settled by the first batch that shows one
        self._needed_nulls = 0  # how many of NULLS a typed batch has needed

    def pick(self, *keys: str) -> str | None:
        """The first of these columns that the table has."""
        return next((name for name in keys if name in self.titles), None)

    def batches(self) -> Iterator[pl.DataFrame]:
        for frame in self._frames():
            batch = self._data_rows(frame)
            if batch.height:
                yield batch

    def nanoseconds(self, batch: pl.DataFrame, column: str, unit: str) -> pl.Series:
        """Null for an empty cell. Any other text that is not a number is an error."""
        values, text = self._convert(batch, column, lambda cells: numbers.nanoseconds(cells, unit))
        if values.null_count() > text.null_count():
            rows = batch.filter(values.is_null() & text.is_not_null())
            if self._decimal_mark == "." and numbers.decimal_mark(rows[column].head(1)) == ",":
                raise self.bad_cell(rows, column, "but the table's other numbers have a decimal point")
            raise self.bad_cell(rows, column, "not a number")
        return values

    def floats(self, batch: pl.DataFrame, column: str) -> pl.Series | None:
        """The column as numbers; None if it holds other text."""
        if batch[column].dtype.is_numeric():
            return batch[column].cast(pl.Float64)
        values, text = self._convert(batch, column, numbers.floats)
        if values.null_count() > text.null_count():
            return None
        return values

    def bad_cell(self, rows: pl.DataFrame, column: str, problem: str) -> InputError:
        cell = quoted(rows[column][0] or "")
        return self.file.error(
            f"{quoted(self.titles[column])} is {cell}, {problem}. Export the profile again.", f"line {rows[ROW][0]}"
        )

    def _convert(
        self, batch: pl.DataFrame, column: str, convert: Callable[[pl.Series], pl.Series]
    ) -> tuple[pl.Series, pl.Series]:
        """The converted column, and its text."""
        text = batch[column].cast(pl.String)
        if self._decimal_mark is None and text.str.contains(_ANY_MARK).any():
            self._decimal_mark = self._find_decimal_mark(batch)
        mark = self._decimal_mark or "."
        if mark == ".":
            # Most columns need no cleaning.
            values = convert(text)
            if values.null_count() == text.null_count():
                return values, text
        cleaned = pl.select(numbers.plain(pl.lit(text), mark)).to_series()
        return convert(cleaned), text

    def _find_decimal_mark(self, batch: pl.DataFrame) -> str:
        columns = [name for name in self.titles if _DECIMAL_COLUMNS.search(name)]
        if not columns:
            return "."
        texts = (batch[name].cast(pl.String) for name in columns)
        cells = pl.concat([text.filter(text.str.contains(_ANY_MARK)).head(_SAMPLE_ROWS) for text in texts])
        proven = numbers.decimal_mark(cells)
        if proven:
            return proven
        ambiguous = cells.filter(cells.str.contains(r"^\d{1,3},\d{3}$"))
        if ambiguous.is_empty():
            return "."
        if self.header.delimiter == ",":
            raise self.file.error(
                f"the comma in {quoted(ambiguous[0])} could mark decimals or thousands. "
                "Save the numbers with a decimal point and no separators."
            )
        return ","

    def _data_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Without blank rows, and without the header where files that were pasted together repeat it."""
        keys = list(self.titles)
        first, last = frame[keys[0]], frame[keys[-1]]
        if first.dtype.is_numeric() and not first.has_nulls():
            return frame
        is_header = first.cast(pl.String).eq_missing(self.header.titles[0])
        if not first.has_nulls() and not is_header.any():
            return frame
        is_header &= last.cast(pl.String).fill_null("") == self.header.titles[-1]
        is_blank = pl.all_horizontal(pl.col(keys).is_null())
        return frame.filter(~(is_blank | is_header))

    def _frames(self) -> Iterator[pl.DataFrame]:
        line = self.header.line + 1
        for parsed in self._parsed_batches():
            frame = self._parse_leniently(parsed, line) if isinstance(parsed, padding.Text) else parsed
            yield frame.insert_column(0, pl.Series(ROW, np.arange(line, line + frame.height)))
            line += frame.height

    def _parsed_batches(self) -> Iterator[pl.DataFrame | padding.Text]:
        blocks = self._whole_rows()

        def joined(count: int) -> bytes:
            return b"".join(part for block in islice(blocks, count) for part in block)

        # The first is short, and none is parsed beside it: the others use the types that the caller learns from it.
        first = joined(1)
        if first:
            yield self._parse_with_polars(first)
        yield from worked_ahead(self._parse_with_polars, iter(lambda: joined(_BATCH_BLOCKS), b""))

    def _cleaned(self, frame: pl.DataFrame, text: padding.Text) -> pl.DataFrame:
        frame = frame.rechunk()  # Polars parses in many pieces, and each would cost every later step
        self._note_tabs(frame)
        return _with_nulls(padding.strip_cells(frame, text))

    def _note_tabs(self, frame: pl.DataFrame) -> None:
        texts = [column for column in frame if column.dtype == pl.String]
        for column in texts:
            if any(cell and cell.endswith("\t") for cell in column.head(_TAB_SAMPLE_ROWS).to_list()):
                self.tab_ended.add(column.name)

    def _blocks_below_header(self) -> Iterator[bytes]:
        ends_lines_with_cr = "\r" in self.file.head and "\n" not in self.file.head  # as Excel for Mac once did
        lines_to_skip = self.header.line
        pending = b""
        for block in self.file.blocks(_BLOCK_BYTES):
            if ends_lines_with_cr:
                block = block.replace(b"\r", b"\n")
            pending += block
            while lines_to_skip:
                line_end = _LINE_END.search(pending)
                if not line_end:
                    break
                pending = pending[line_end.end() :]
                lines_to_skip -= 1
            if lines_to_skip:
                limits.LINE.check(len(pending), self.file.display_path)
            else:
                yield pending
                pending = b""

    def _whole_rows(self) -> Iterator[tuple[bytes | memoryview, ...]]:
        """The text below the header, in blocks that end where a row does. Each is in parts, to be copied only once."""
        unfinished = b""
        for block in self._blocks_below_header():
            end = _end_of_last_row(unfinished, block)
            if end:
                limits.LINE.check(len(unfinished) + block.find(b"\n"), self.file.display_path)
                yield unfinished, memoryview(block)[:end]
                unfinished = block[end:]
            else:
                unfinished += block
            limits.LINE.check(len(unfinished), self.file.display_path)
        # A last row with too few cells and no line end was cut off, perhaps within a cell.
        last_line = unfinished.rpartition(b"\n")[2]
        if last_line.strip() and len(split(last_line.decode(), self.header.delimiter)) < len(self.titles):
            self.cut_rows += 1
            unfinished = unfinished.removesuffix(last_line)
        if unfinished.strip():
            yield (unfinished,)

    def _parse_with_polars(self, block: bytes) -> pl.DataFrame | padding.Text:
        """Its text comes back if that is not strict CSV."""
        text = padding.Text(block, self.header.delimiter)
        all_text: dict[str, pl.DataType] = dict.fromkeys(self.titles, pl.String())
        if self.types and self._decimal_mark == ".":
            # Each spelling of null costs every cell a comparison, so Polars gets only as many as the numbers need.
            for count in [count for count in (0, 1, len(NULLS)) if count >= self._needed_nulls]:
                self._needed_nulls = count
                frame = self._read_csv(text, all_text | self.types, NULLS[:count])
                if frame is not None:
                    return frame
        frame = self._read_csv(text, all_text, NULLS)
        return text if frame is None else frame

    def _read_csv(self, text: padding.Text, schema: dict[str, pl.DataType], nulls: list[str]) -> pl.DataFrame | None:
        # Polars' parser makes categories in twice the time that a cast takes.
        categories = {name: dtype for name, dtype in schema.items() if isinstance(dtype, pl.Categorical)}
        try:
            frame = pl.read_csv(
                text.parsable,
                has_header=False,
                separator=self.header.delimiter,
                schema=schema | dict.fromkeys(categories, pl.String()),
                null_values=nulls or None,
                missing_columns="insert",
            )
        except (pl.exceptions.PolarsError, TypeError):  # Polars may yet change `missing_columns`
            return None
        return self._cleaned(frame.with_columns(pl.col(name).cast(dtype) for name, dtype in categories.items()), text)

    def _parse_leniently(self, text: padding.Text, first_line: int) -> pl.DataFrame:
        """Python's reader is slower, but takes more, and lets an error name its line."""
        width = len(self.titles)
        lines = io.StringIO(text.parsable.decode(), newline="")
        rows: list[list[str | None]] = []
        try:
            for cells in csv.reader(lines, delimiter=self.header.delimiter, skipinitialspace=True):
                if any(cell.strip() for cell in cells[width:]):
                    raise csv.Error(f"{len(cells)} cells stand under {width} columns")
                cells += [""] * (width - len(cells))
                rows.append([None if cell in NULLS else cell for cell in cells[:width]])
        except csv.Error as error:
            raise self.file.error(f"{error}. Export the profile again.", f"line {first_line + len(rows)}") from None
        return self._cleaned(pl.DataFrame(rows, schema=dict.fromkeys(self.titles, pl.String()), orient="row"), text)


def _with_nulls(frame: pl.DataFrame) -> pl.DataFrame:
    """In place of each spelling of null that is still text."""
    are_null = frame.select((~pl.selectors.numeric()).as_expr().is_in(NULLS))
    return frame.with_columns(pl.when(~flags).then(flags.name).alias(flags.name) for flags in are_null if flags.any())


def _end_of_last_row(unfinished: bytes, block: bytes) -> int:
    """The position in `block` behind its last line end outside quotes; 0 if it has none. `unfinished` precedes it."""
    end = block.rfind(b"\n") + 1
    quotes = unfinished.count(b'"') + int(np.count_nonzero(np.frombuffer(block, np.uint8, end) == ord('"')))
    while end and quotes % 2:
        previous_end = block.rfind(b"\n", 0, end - 1) + 1
        quotes -= block.count(b'"', previous_end, end)
        end = previous_end
    return end

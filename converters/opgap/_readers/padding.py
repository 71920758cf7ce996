"""Spaces and tabs around the cells of a table, which mean nothing."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from opgap._model.intervals import Ints

_BLANKS = " \t"
_SCANNED_AT_ONCE = 1 << 19  # bytes, whose flags stay in the processor's cache


class Text:
    """Whole rows of a table."""

    def __init__(self, text: bytes, delimiter: str) -> None:
        characters = np.frombuffer(text, np.uint8)
        # One pass finds blanks, line ends and, as they are negative here, the bytes beyond ASCII.
        places = _places_up_to(characters.view(np.int8), ord(" "))
        found = characters[places]
        is_tab = found == ord("\t")
        self.tabs = np.count_nonzero(is_tab)
        self.has_only_tabs = not (found >= ord(" ")).any()
        is_blank = (is_tab | (found == ord(" "))) & (found != ord(delimiter))
        places = places.compress(is_blank)
        neighbours = characters.take(np.append(places - 1, places + 1), mode="clip")
        self.parsable = unpad_quoted_cells(text, delimiter) if ord('"') in neighbours else text


def _places_up_to(characters: NDArray[np.int8], highest: int) -> Ints:
    firsts = range(0, len(characters) + 1, _SCANNED_AT_ONCE)
    return np.concatenate([np.flatnonzero(characters[at : at + _SCANNED_AT_ONCE] <= highest) + at for at in firsts])


def unpad_quoted_cells(text: bytes, delimiter: str) -> bytes:
    """Without blanks outside a cell's quotes. A CSV parser would take such quotes for part of the text."""
    blanks = _BLANKS.replace(delimiter, "")
    if not _has_blanks_outside_quotes(text, blanks):
        return text
    inner = rf"[^{re.escape(delimiter)}\r\n]"  # any character but those that end a cell
    quoted_cell = rf'(?<!{inner})[{blanks}]*((?:"[^"]*")+)(?:[{blanks}]+(?!{inner}))?'
    return re.sub(quoted_cell.encode(), rb"\1", text)


def _has_blanks_outside_quotes(text: bytes, blanks: str) -> bool:
    if b'"' not in text:
        return False
    characters = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    before_opening = characters.take(quotes[0::2] - 1, mode="clip").tobytes()
    after_closing = characters.take(quotes[1::2] + 1, mode="clip").tobytes()
    return any(blank in before_opening or blank in after_closing for blank in blanks.encode())


def strip_cells(frame: pl.DataFrame, text: Text) -> pl.DataFrame:
    """The frame that was parsed from `text`, without blanks around any cell."""
    columns = _only_padded_columns(frame, text)
    if columns is None:
        columns = [column.name for column in frame if _may_be_padded(column)]
    return frame.with_columns(pl.col(columns).cast(pl.String).str.strip_chars())


def _only_padded_columns(frame: pl.DataFrame, text: Text) -> list[str] | None:
    """A shortcut for a vendor's own file, whose only blanks are tabs behind its timestamps. None for other files."""
    if not text.has_only_tabs:
        return None
    columns = [column for column in frame if column.dtype == pl.String and str(column.first()).endswith("\t")]
    tabs_in_columns = sum(column.str.ends_with("\t").sum() for column in columns)
    if tabs_in_columns != text.tabs:
        return None
    return [column.name for column in columns]


def _may_be_padded(column: pl.Series) -> bool:
    if column.dtype.is_numeric():
        return False
    if column.dtype == pl.String:
        return True
    # A categorical column has few values, so looking is quicker than stripping.
    values = column.unique().cast(pl.String)
    return (values != values.str.strip_chars()).any()

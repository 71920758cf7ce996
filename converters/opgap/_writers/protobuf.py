"""Encodes many protobuf messages of one shape at once, as the rows of a byte matrix.

Varints are padded to a fixed width, which protobuf allows. So each field is a few columns of that matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgap._model.intervals import Flags, Ints

Values = NDArray[Any] | int

_FIXED64, _LENGTH_DELIMITED = 1, 2  # wire types; a varint's is 0
_PART_BYTES = 1_500_000  # so many stay in the processor's cache until they are compressed


@dataclass(frozen=True)
class Varint:
    number: int
    values: Values
    present: Flags | None = None


@dataclass(frozen=True)
class Fixed64:
    number: int
    values: NDArray[Any]
    present: Flags | None = None


@dataclass(frozen=True)
class Message:
    number: int
    fields: "list[Varint | Fixed64 | Message]"
    present: Flags | None = None


def varint(value: int) -> bytes:
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes((*out, value))


def bytes_tag(number: int) -> bytes:
    """What precedes the length of a field of bytes, or of a message."""
    return varint(number << 3 | _LENGTH_DELIMITED)


@dataclass
class _Piece:
    """Bytes that all rows share, then each row's own value."""

    prefix: bytes
    values: NDArray[Any] | None
    width: int  # of the value
    present: Flags | None
    fixed: bool = False

    @property
    def size(self) -> int:
        return len(self.prefix) + self.width


def _varint_piece(prefix: bytes, values: Values, present: Flags | None) -> _Piece:
    if isinstance(values, int):
        return _Piece(prefix + varint(values % 2**64), None, 0, present)
    low, high = int(values.min()), int(values.max())
    if low == high:
        return _Piece(prefix + varint(low % 2**64), None, 0, present)
    if low < 0:
        return _Piece(prefix, values.astype(np.int64).view(np.uint64), 10, present)
    return _Piece(prefix, values, len(varint(high)), present)


def _both(first: Flags | None, second: Flags | None) -> Flags | None:
    """None stands for every row."""
    if first is None:
        return second
    if second is None:
        return first
    return first & second


def _pieces(field: Varint | Fixed64 | Message, outer: Flags | None) -> tuple[list[_Piece], Values]:
    """The pieces of a field, and its size in each row."""
    present = _both(field.present, outer)
    inner: list[_Piece] = []
    size: Values = 0
    if isinstance(field, Message):
        for part in field.fields:
            pieces, more = _pieces(part, present)
            inner += pieces
            size = size + more
        head = _varint_piece(bytes_tag(field.number), size, present)
    elif isinstance(field, Fixed64):
        head = _Piece(varint(field.number << 3 | _FIXED64), field.values, 8, present, fixed=True)
    else:
        head = _varint_piece(varint(field.number << 3), field.values, present)
    size = size + head.size
    if field.present is not None:
        size = size * field.present
    return [head, *inner], size


def encode(fields: list[Message], count: int) -> Iterator[tuple[NDArray[np.uint8], Ints]]:
    """The bytes of `count` rows, each being all of `fields` in turn, and where each row ends.

    They come in parts, each of which overwrites the one before: the bytes that all rows share are then written once.
    """
    pieces: list[_Piece] = []
    sizes = np.zeros(count, np.int64)
    for field in fields:
        own, size = _pieces(field, None)
        pieces += own
        sizes += size
    template = np.frombuffer(b"".join(piece.prefix + bytes(piece.width) for piece in pieces), np.uint8)
    matrix = np.tile(template, (min(count, _PART_BYTES // len(template) + 1), 1))
    words = [(_columns(matrix, at, word.dtype), word) for at, word in _words(pieces)]
    optional = _optional(pieces)
    for first in range(0, count, len(matrix)):
        height = min(len(matrix), count - first)
        rows = slice(first, first + height)
        for columns, word in words:
            columns[:height] = word[rows]
        yield _without_absent(matrix[:height], rows, optional), np.cumsum(sizes[rows])


def _columns(matrix: NDArray[np.uint8], at: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Each row's bytes from `at` on, as one number."""
    return matrix[:, at : at + dtype.itemsize].view(dtype.newbyteorder("<"))[:, 0]


def _words(pieces: list[_Piece]) -> Iterator[tuple[int, NDArray[Any]]]:
    """What differs from row to row, and where it stands. Writing four bytes takes no longer than writing one."""
    end = 0
    for piece in pieces:
        end += piece.size
        start = end - piece.width
        if piece.values is None:
            continue
        if piece.fixed:
            yield start, piece.values
            continue
        at = start
        while at < end:
            size = next(size for size in (4, 2, 1) if at + size <= end)
            rest = piece.values if at == start else piece.values >> (7 * (at - start))
            yield at, _seven_bits_a_byte(rest, size, is_last=at + size == end)
            at += size


def _optional(pieces: list[_Piece]) -> list[tuple[slice, Flags]]:
    """The columns that some rows lack, and which rows do."""
    found = []
    at = 0
    for _, together in groupby(pieces, lambda piece: id(piece.present)):
        same = list(together)
        start, at = at, at + sum(piece.size for piece in same)
        if same[0].present is not None:
            found.append((slice(start, at), ~same[0].present))
    return found


def _without_absent(matrix: NDArray[np.uint8], rows: slice, optional: list[tuple[slice, Flags]]) -> NDArray[np.uint8]:
    lacking = [(columns, absent[rows]) for columns, absent in optional if absent[rows].any()]
    if not lacking:
        return matrix.reshape(-1)
    keep = np.ones(matrix.shape, bool)
    for columns, absent in lacking:
        keep[np.flatnonzero(absent), columns] = False
    return matrix[keep]


def _seven_bits_a_byte(values: NDArray[Any], size: int, *, is_last: bool) -> NDArray[Any]:
    """The first `size` bytes of each varint, as one word. A byte's top bit says that more bytes follow."""
    word = values.astype(f"u{size}")
    if size == 4:
        word = (word & 0x3FFF) | ((word << 2) & 0x3FFF_0000)
    if size > 1:
        low_bytes = int.from_bytes(b"\x00\x7f" * (size // 2))
        word = (word & low_bytes) | ((word << 1) & (low_bytes << 8))
    word |= int.from_bytes(b"\x80" * (size - is_last))
    return word

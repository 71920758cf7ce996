"""Turns bytes in whatever encoding a file was saved in into UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_GB_PAIR = re.compile(rb"[\xa1-\xfe]{2}")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")


def _wide_encoding(start: bytes) -> str | None:
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name
    sample = start[:256]
    for offset, name in ((1, "utf-16-le"), (0, "utf-16-be")):
        if sample[offset::2].count(0) > len(sample) // 4 > sample[1 - offset :: 2].count(0):
            return name
    return None


def _legacy_encoding(block: bytes) -> str:
    """A guess for bytes that are not UTF-8."""
    if sum(map(len, _UTF8_CHARACTER.findall(block))) > 0.9 * len(re.findall(rb"[\x80-\xff]", block)):
        return "utf-8"  # with a few damaged bytes
    try:
        codecs.getincrementaldecoder("gb18030")().decode(block)
    except UnicodeDecodeError:
        return "cp1252"
    # An accented letter and its neighbour also pass for GBK; real Chinese has pairs of high bytes.
    return "gb18030" if _GB_PAIR.search(block) else "cp1252"


def as_utf8(blocks: Iterable[bytes], on_guess: Callable[[str], None]) -> Iterator[bytes]:
    """The same text without a byte-order mark. `on_guess` hears of an encoding that had to be guessed."""
    strict = codecs.getincrementaldecoder("utf-8")()
    other = None
    for number, block in enumerate(blocks):
        if number == 0:
            if wide := _wide_encoding(block):
                other = codecs.getincrementaldecoder(wide)("replace")
            block = block.removeprefix(codecs.BOM_UTF8)
        if other is None:
            pending = strict.getstate()[0]
            if not pending and block.isascii():
                yield block
                continue
            try:
                yield strict.decode(block).encode()
                continue
            except UnicodeDecodeError:
                block = pending + block
                on_guess(guess := _legacy_encoding(block))
                other = codecs.getincrementaldecoder(guess)("replace")
        yield other.decode(block).encode()

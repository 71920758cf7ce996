"""Limits that stop a runaway input early. Each can be raised through its environment variable."""

import os
import re
from dataclasses import dataclass
from functools import cache

from opgap._model import units
from opgap._model.errors import InputError, UsageError, quoted


@cache  # a limit is checked for each block of a file
def _amount(setting: str) -> int:
    return int(setting) if setting.isdecimal() else units.parse_size(setting)


@dataclass(frozen=True)
class Limit:
    variable: str
    default: str
    what: str

    @property
    def setting(self) -> str:
        return os.environ.get(self.variable) or self.default

    @property
    def value(self) -> int:
        try:
            return _amount(self.setting)
        except UsageError:
            raise UsageError(f"{self.variable} is {quoted(self.setting)}. Write it like {self.default}.") from None

    def error(self, display_path: str) -> InputError:
        return InputError(
            f"{display_path}: {self.what} is past the limit of {self.setting}. "
            f"If that is right, set {self.variable} higher."
        )

    def check(self, amount: int, display_path: str) -> None:
        if amount > self.value:
            raise self.error(display_path)


UNPACKED = Limit("OPGAP_MAX_UNPACKED", "32GB", "the unpacked size")
LINE = Limit("OPGAP_MAX_LINE", "64MB", "the length of one line or event")
NESTING = Limit("OPGAP_MAX_NESTING", "100", "the depth of nesting")
MEMBERS = Limit("OPGAP_MAX_MEMBERS", "200000", "the number of archive members")

_NOT_A_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?|[^][{}"]+', re.DOTALL)


def check_nesting(json: bytes, display_path: str) -> None:
    """Refuse JSON text whose brackets go too deep."""
    depth, limit = 0, NESTING.value
    for bracket in _NOT_A_BRACKET.sub(b"", json):
        if bracket in b"[{":
            depth += 1
        else:
            depth -= 1
        if depth > limit:
            raise NESTING.error(display_path)

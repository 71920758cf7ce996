"""Paths, `LABEL=INPUT` and `KEY=VALUE`, as shells leave them."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from opgap._model.errors import UsageError, quoted


def labelled(inputs: Sequence[str]) -> tuple[list[Path], list[str | None]]:
    """`a=b` is a label and a path, unless a file has that very name."""
    paths: list[Path] = []
    labels: list[str | None] = []
    for text in inputs:
        match = None if Path(text).exists() else re.fullmatch(r"([^=/\\]+)=(.+)", text)
        found = expanded(match[2] if match else text)
        paths += found
        labels += [match[1] if match and len(found) == 1 else None] * len(found)
    return paths, labels


def at_home(text: str) -> str:
    """No shell expands a `~` in quotes or behind `LABEL=`, and Windows' never do."""
    return str(Path(text).expanduser()) if text.startswith(("~/", "~\\")) else text


def expanded(text: str) -> list[Path]:
    """The same goes for wildcards."""
    if Path(text := at_home(text)).exists():
        return [Path(text)]
    return [Path(found) for found in sorted(glob.glob(text))] or [Path(text)]  # noqa: PTH207 (it may be absolute)


def one_input(path: Path | None) -> Path | None:
    found = [] if path is None else expanded(str(path))
    if len(found) > 1:
        raise UsageError(
            f"{path}: {len(found)} files match it. Name one; `opgap merge` and `opgap batch` take several."
        )
    return found[0] if found else None


def pairs(flag: str, given: Sequence[str] | None, example: str) -> dict[str, str]:
    if bad := [text for text in given or [] if "=" not in text.strip("=")]:
        raise UsageError(f"{flag} is {quoted(bad[0])}. Write it as {example}.")
    return dict(text.split("=", 1) for text in given or [])

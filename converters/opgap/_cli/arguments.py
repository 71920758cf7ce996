"""Takes apart `LABEL=INPUT` and `KEY=VALUE`."""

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


def expanded(text: str) -> list[Path]:
    """Windows shells leave wildcards to the program, and no shell expands one, or a `~`, behind `LABEL=`."""
    path = Path(text)
    if path.exists():
        return [path]
    path = path.expanduser() if text.startswith(("~/", "~\\")) else path
    return [Path(found) for found in sorted(glob.glob(str(path)))] or [path]  # noqa: PTH207 (the pattern may be absolute)


def pairs(flag: str, given: Sequence[str] | None, example: str) -> dict[str, str]:
    if bad := [text for text in given or [] if "=" not in text.strip("=")]:
        raise UsageError(f"{flag} is {quoted(bad[0])}. Write it as {example}.")
    return dict(text.split("=", 1) for text in given or [])

"""Which of a capture's files are of its newest export. Exporting again leaves the older files in place."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from opgap._readers.capture.files import Capture, File

_EXPORT = re.compile(r"(?P<kind>.+?)(?:_slice_\d+)?_(?P<stamp>\d{14})\..*")


class _Part(NamedTuple):
    stamp: datetime
    slice: int | None
    file: File


def _time(stamp: str) -> datetime | None:
    try:
        return datetime.strptime(stamp, "%Y%m%d%H%M%S")
    except ValueError:
        return None


def _newest(parts: list[_Part], slack: timedelta) -> list[_Part]:
    latest = {part.slice: part for part in sorted(parts, key=lambda part: part.stamp)}
    whole = latest.pop(None, None)
    if whole and 1 in latest and 0 not in latest:  # in a device's own folder, the first slice has no number
        latest[0], whole = whole, None
    slices = [part for _, part in sorted(latest.items())]
    if whole and (not slices or whole.stamp > slices[0].stamp):
        return [whole]
    return [part for part in slices if slices[0].stamp - part.stamp <= slack]


def current_files(capture: Capture, form: str) -> tuple[list[File], int]:
    """The files of this form that are worth reading, and how many others an older export left."""
    files = capture.files(form)
    # torch_npu keeps msprof's own export beside the one that it made from it.
    files = [file for file in files if file.path.parent.name == "ASCEND_PROFILER_OUTPUT"] or files
    current = []
    tables: dict[tuple[Path, str], list[_Part]] = defaultdict(list)
    for file in files:
        if (match := _EXPORT.fullmatch(file.path.name)) and (stamp := _time(match["stamp"])):
            tables[file.path.parent, match["kind"]].append(_Part(stamp, slice_number(file), file))
        else:
            current.append(file)
    # A table's slices are written in order, but a timeline's by several processes at once.
    slack = timedelta(minutes=10 if form == "timeline" else 0)
    current += [part.file for parts in tables.values() for part in _newest(parts, slack)]
    stale = len(files) - len(current)
    if form == "timeline":
        # msprof_*.json holds all that the per-topic timelines beside it do, but for later iterations' marks.
        complete = {file.path.parent for file in current if file.path.name.startswith("msprof_")}
        current = [
            f for f in current if f.path.parent not in complete or f.path.name.startswith(("msprof_", "step_trace"))
        ]
    return current, stale


def slice_number(file: File) -> int | None:
    match = re.search(r"_slice_(\d{1,9})", file.path.name)
    return int(match[1]) if match else None


def missing_slices(files: list[File]) -> list[int]:
    """The first number of each hole between these files' slices."""
    numbers = sorted({number for file in files if (number := slice_number(file)) is not None})
    return [number + 1 for number, later in pairwise(numbers) if later > number + 1]

"""Which of a capture's files are of its newest export. Exporting again leaves the older files in place."""

import re
from collections import defaultdict
from pathlib import Path

from opgap._readers.capture.files import Capture, File

_EXPORT = re.compile(r"(?P<kind>.+?)(?:_slice_(?P<slice>\d+))?_(?P<stamp>\d{14})(?P<ending>\..*)")


def current_files(capture: Capture, form: str) -> tuple[list[File], int]:
    """The files of this form that are worth reading, and how many others an older export left."""
    files = capture.files(form)
    # torch_npu keeps msprof's own export beside the one that it made from it.
    files = [file for file in files if file.path.parent.name == "ASCEND_PROFILER_OUTPUT"] or files
    newest: dict[tuple[Path, str], dict[str | None, tuple[str, File]]] = defaultdict(dict)
    current = []
    for file in files:
        if match := _EXPORT.fullmatch(file.path.name):
            parts = newest[file.path.parent, match["kind"]]
            if match["stamp"] >= parts.get(match["slice"], ("",))[0]:
                parts[match["slice"]] = match["stamp"], file
        else:
            current.append(file)
    for parts in newest.values():
        whole = parts.pop(None, None)
        # Slices are written in order, so one that is older than the first is left from an earlier export.
        first = parts[min(parts, key=lambda number: int(number or 0))][0] if parts else ""
        current += (
            [whole[1]] if whole and whole[0] > first else [file for stamp, file in parts.values() if stamp >= first]
        )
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

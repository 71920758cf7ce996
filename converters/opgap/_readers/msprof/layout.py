"""Recognises msProf's files, and which of them belong to one capture."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from opgap._readers.capture.files import Capture, File
from opgap._readers.events import looks_like_events
from opgap._readers.reader import Forms
from opgap._readers.tables import Header, header_candidates

SQLITE_MAGIC = b"SQLite format 3\0"
TIMED = ("kernels", "timeline", "database", "tasks", "operator")  # the forms that can stand alone
OUTPUT_FOLDER = re.compile(
    r"ASCEND_PROFILER_OUTPUT|mindstudio_profiler_output|summary|timeline|device_\d+|host|data|sqlite"
)

_CAPTURE_FOLDERS = (re.compile(r".*_ascend_(pt|ms)"), re.compile(r"(OP)?PROF_.*"))
_FACTS = re.compile(r"(info\.json|start_info)(\.\d+)?|profiler_(info(_\d+)?|metadata)\.json|communication_matrix\.json")
_RAW = re.compile(r".*\.slice_\d+|(host|dev)_start\.log(\.\d+)?")
_TIMELINE = re.compile(
    r'Ascend Hardware|AscendCL@|HostToDevice|Overlap Analysis|"Step Trace|"HCCL"|"CANN"|'
    r'torch_to_npu|"Fwd thread id"|"ts"\s*:\s*"\d'
)
_EXPORT = re.compile(r"(?P<kind>.+?)(?:_slice_(?P<slice>\d+))?_(?P<stamp>\d{14})(?P<ending>\..*)")
_USUAL_NAME = re.compile(
    r"(op_summary|kernel_details|trace_view|task_time|msprof|ascend_pytorch_profiler|OpBasicInfo)(_slice|_\d+)*\..*"
)


def table_form(keys: set[str]) -> str | None:
    def has(*prefixes: str) -> bool:
        return any(key.startswith(prefixes) for key in keys)

    if {"kernelname", "kerneltype"} <= keys:
        return "tasks" if has("taskstart") else "totals"
    if keys & {"opname", "name"} and has("taskduration", "duration") and not has("allocationtime"):
        if has("taskstarttime", "starttime"):
            return "kernels" if has("taskduration", "waittime", "acceleratorcore", "blockdim", "durationus") else None
        return "operator" if has("taskduration") else None
    if "iterationid" in keys and has("iterationend"):
        return "steps"
    if has("timestamp", "allocationtime") and has("totalreserved", "allocationtotal", "hbm", "memory"):
        return "memory"
    if {"blockid", "subblockid"} <= keys:
        return "metrics"
    if ("count" in keys and keys & {"optype", "apiname"}) or {"computing", "free"} <= keys:
        return "totals"
    return None


def header_of(file: File) -> Header:
    """The header by which the file was recognised."""
    found = next((header for header in header_candidates(file) if table_form(set(header.keys))), None)
    if found is None:
        raise file.error(
            'no header has a name, a start time and a duration, as in "Op Name,Task Start Time(us),Task Duration(us)". '
            "Give op_summary or kernel_details."
        )
    return found


def detect(file: File) -> str | None:
    if file.raw_head.startswith(SQLITE_MAGIC):
        tables = _tables_of(file)
        if "STRING_IDS" in tables or (not tables and re.match(r"msprof|ascend_pytorch_profiler", file.path.name)):
            return "database"
        return "totals" if "StepTraceTime" in tables else "raw" if file.path.parent.name == "sqlite" else None
    if _FACTS.fullmatch(file.path.name):
        return "facts"
    if _RAW.fullmatch(file.path.name):
        return "raw"
    if looks_like_events(file.head):
        return "timeline" if _TIMELINE.search(file.head) else None
    return next(filter(None, (table_form(set(header.keys)) for header in header_candidates(file))), None)


def _tables_of(file: File) -> set[str]:
    """Empty if it cannot be opened as it is: it may be gzipped, or damaged."""
    try:
        with closing(sqlite3.connect(f"{file.path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except (sqlite3.Error, UnicodeDecodeError):
        return {"STRING_IDS"} if b"STRING_IDS" in file.raw_head else set()


def assume(file: File) -> str:
    if file.raw_head.startswith(SQLITE_MAGIC):
        return "database"
    return "timeline" if file.head.lstrip().startswith(("[", "{")) else "kernels"


def _vendor_folder(path: Path, top: Path | None) -> Path | None:
    """The capture folder that `path` is in, no higher than `top`."""
    inside = [folder for folder in path.parents if top is None or folder.is_relative_to(top)][:5]
    for pattern in _CAPTURE_FOLDERS:
        if found := next((folder for folder in inside if pattern.fullmatch(folder.absolute().name)), None):
            return found
    # A renamed capture still has the vendor's folders in it.
    if inside and OUTPUT_FOLDER.fullmatch(inside[0].absolute().name) and inside[0].name not in ("data", "host"):
        return next((folder for folder in inside if not OUTPUT_FOLDER.fullmatch(folder.name)), inside[-1])
    return None


def home(path: Path) -> Path | None:
    return (_vendor_folder(path, None) or path.parent) if _USUAL_NAME.fullmatch(path.name) else None


def group(forms: Forms, top: Path) -> list[tuple[Path, Forms]]:
    captures: dict[Path, Forms] = defaultdict(dict)
    loose: dict[Path, Forms] = defaultdict(dict)
    for file, form in forms.items():
        folder = _vendor_folder(file.path, top)
        (captures[folder] if folder else loose[file.path.parent])[file] = form
    for folder, found in loose.items():
        owner = next((known for known in (folder, folder.parent, folder.parent.parent) if known in captures), None)
        timed = {file: form for file, form in found.items() if form in TIMED}
        # Slices of one table count as one.
        whole = Counter(form for form, _ in {(form, _table_name(file)) for file, form in timed.items()})
        if owner and not timed:
            captures[owner] |= found
        elif timed and len(found) > 1 and folder not in captures and max(whole.values(), default=1) == 1:
            captures[folder] = found
        else:
            # Two tables of one kind outside a capture folder are two captures that someone collected.
            captures |= _by_table(timed)
    return [one for folder, found in captures.items() for one in _apart(folder, found)]


def _table_name(file: File) -> str:
    return file.path.name.partition("_slice_")[0]


def _by_table(forms: Forms) -> dict[Path, Forms]:
    tables: dict[tuple[Path, str], Forms] = defaultdict(dict)
    for file, form in forms.items():
        tables[file.path.parent, _table_name(file)][file] = form
    return {next(iter(found)).path: found for found in tables.values()}


def _apart(folder: Path, forms: Forms) -> list[tuple[Path, Forms]]:
    """Even in a capture's folder, renamed tables, or the databases of several ranks, are captures of their own."""
    renamed = {
        file: form for file, form in forms.items() if form == "kernels" and not _USUAL_NAME.fullmatch(file.path.name)
    }
    ranks = {
        file: form for file, form in forms.items() if re.fullmatch(r"ascend_pytorch_profiler_\d+\.db", file.path.name)
    }
    own = {
        path: found for some in (renamed, ranks) if len(tables := _by_table(some)) > 1 for path, found in tables.items()
    }
    rest = {file: form for file, form in forms.items() if file not in renamed | ranks} if own else forms
    return [*own.items(), *([(folder, rest)] if not own or set(rest.values()) & set(TIMED) else [])]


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


def device_in_path(file: File) -> int | None:
    if match := re.match(r"(?:op_summary|task_time|step_trace|msprof)_(\d{1,4})_\d{1,10}[_.]", file.path.name):
        return int(match[1])
    for folder in file.path.absolute().parents[:2]:
        if match := re.fullmatch(r"device_(\d{1,4})", folder.name):
            return int(match[1])
    return None

"""Recognises msProf's files by their content."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from opgap._readers.capture.files import File
from opgap._readers.chrome.events import looks_like_events
from opgap._readers.tables import Header, header_candidates

SQLITE_MAGIC = b"SQLite format 3\0"
TIMED = ("kernels", "timeline", "database", "tasks", "operator")  # the forms that can stand alone
_FACTS = re.compile(r"(info\.json|start_info)(\.\d+)?|profiler_(info(_\d+)?|metadata)\.json|communication_matrix\.json")
_RAW = re.compile(r".*\.slice_\d+|(host|dev)_start\.log(\.\d+)?")
_TIMELINE = re.compile(
    r'Ascend Hardware|AscendCL@|HostToDevice|Overlap Analysis|"Step Trace|"HCCL"|"CANN"|'
    r'torch_to_npu|"Fwd thread id"|"ts"\s*:\s*"\d'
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
    if {"blockid", "subblockid"} <= keys or (has("aictime", "aivtime") and not has("opname", "name")):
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


def read_only(path: Path) -> sqlite3.Connection:
    """`immutable` leaves the folder untouched."""
    # SQLite takes no host in a URI, so a Windows share goes into the path: file:////host/share.
    uri = re.sub(r"^file://(?!/)", "file:////", path.as_uri())
    return sqlite3.connect(f"{uri}?mode=ro&immutable=1", uri=True)


def _tables_of(file: File) -> set[str]:
    """Empty if it cannot be opened as it is: it may be gzipped, or damaged."""
    try:
        with closing(read_only(file.path.absolute())) as database:
            return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except (sqlite3.Error, UnicodeDecodeError):
        return {"STRING_IDS"} if b"STRING_IDS" in file.raw_head else set()


def assume(file: File) -> str:
    if file.raw_head.startswith(SQLITE_MAGIC):
        return "database"
    return "timeline" if file.head.lstrip().startswith(("[", "{")) else "kernels"

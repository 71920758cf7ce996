"""The SQLite export of NVIDIA's Nsight Systems."""

import re

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture, File
from opgap._readers.databases import SQLITE_MAGIC, table_names
from opgap._readers.nsys.reasons import CAPTURE, EXPORT, why_not_an_export
from opgap._readers.reader import Guess, Reader

_USUAL_NAME = re.compile(r"\.sqlite(\.gz)?$")


def detect(file: File) -> str | Guess | None:
    if not file.raw_head.startswith(SQLITE_MAGIC):
        return None
    tables = table_names(file, always_there="StringIds")
    if "StringTable" in tables:  # nvprof's database has the same CUPTI tables
        return None
    if tables & {"StringIds", "CUPTI_ACTIVITY_KIND_KERNEL"}:
        return "export"
    # It is gzipped or damaged, and the list of its tables may begin anywhere.
    if not tables and _USUAL_NAME.search(file.path.name):
        return Guess("export")
    return None


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.nsys import reading

    return reading.read(capture, options)


READER = Reader(
    format="nsys",
    title="Nsight Systems",
    how_to_capture=f"{CAPTURE}, then {EXPORT} run.nsys-rep",
    detect=detect,
    read=read,
    assume=lambda _: "export",
    refuse=why_not_an_export,
    suffixes=(".sqlite", ".sqlite3"),
    advice={
        "launch": "Capture the launches in a CUDA graph and replay that, fuse small kernels, or raise the batch size.",
        "sync": (
            "Take the wait out of the loop: keep results on the GPU, and read them back later or less often. "
            "A copy from or to pageable memory waits too, so pin that memory."
        ),
        "unknown-host": "Mark your own steps with NVTX ranges, and capture with -t cuda,nvtx, to see the host's work.",
    },
)

"""opgap's own outputs: the unified trace, and its Chrome JSON."""

import re

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture, File
from opgap._readers.reader import Analysed, Reader

_CHROME = re.compile(r'"otherData"\s*:\s*\{\s*"opgap"')
_UNIFIED = re.compile(r'"format"\s*:\s*"opgap"')


def detect(file: File) -> str | None:
    if not file.head.lstrip().startswith("{"):
        return None
    if _CHROME.search(file.head):
        return "chrome"
    # Another tool may have sorted the keys, and put `format` behind the long tables.
    if _UNIFIED.search(file.head) or ".opgap.json" in file.path.name:
        return "unified"
    return None


def read(capture: Capture, _options: ReadOptions) -> Trace | Analysed:
    from opgap._readers.own.chrome import read_chrome
    from opgap._readers.own.unified import read_unified

    (file, form), *_ = capture.forms.items()
    if form == "chrome":
        return read_chrome(file)
    return read_unified(file)


def refuse(file: File) -> str | None:
    if file.raw_head.startswith(b"PAR1") or file.head.startswith("id,parent,source,device,track,kind"):
        return "this is a span table, which opgap writes but does not read. Keep a trace as .opgap.json."
    if file.path.name.endswith((".pftrace", ".pftrace.gz", ".perfetto-trace")):
        return "this is already a Perfetto trace: open it on ui.perfetto.dev. opgap reads back .opgap.json and .json."
    return None


READER = Reader(
    format="opgap",
    title="opgap's own JSON",
    how_to_capture="Name an output .opgap.json, or write one for a device of your own (docs/format.md).",
    detect=detect,
    read=read,
    assume=lambda _: "unified",
    suffixes=(".opgap", ".json"),
    refuse=refuse,
)

"""Recognises OpenVINO's saved forms, and which of them belong to one run of benchmark_app."""

import re
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

from opgap._readers.capture.files import Capture, File
from opgap._readers.reader import Forms
from opgap._readers.tables import find_header

NAME_KEYS = ("layername", "nodename", "name", "layer", "node")
WITH_COUNTERS = ("counters", "graph", "log", "sorted")  # the most exact first
_LOG_BLOCKS = 16
_ALONE = ("dump", "printed", "npu", "npu text")
_SIGNS = (
    ("npu", re.compile(r'"cat"\s*:\s*"(DPU|DMA|Shave|SW|Layer)"|"taskStatistics"|"name"\s*:\s*"Cluster \(\d+\)"')),
    ("npu text", re.compile(r"^Task\(\w+\):.*Time\(us\):", re.MULTILINE)),
    ("graph", re.compile(r"<net\b.*execTimeMcs=", re.DOTALL)),
    ("printed", re.compile(r"\A\W*<[\w.]*ProfilingInfo")),
    ("sorted", re.compile(r'"report_type"\s*:\s*"sorted"|"detailed_performance"[^]]*"%"\s*:')),
    ("counters", re.compile(r'"(avg|detailed)_performance"')),
    (
        "report",
        re.compile(r'"(execution_results|cmd_options)"\s*:|^\W*(Configuration setup|Execution results)', re.M | re.I),
    ),
    ("log", re.compile(r"layerType:.*realTime|\[Step \d+/\d+\] (Parsing and validating|Measuring perf)")),
    ("dump", re.compile(r"""\A\s*[\[{].*["']real_?time[^"']{0,24}["']\s*:""", re.DOTALL | re.IGNORECASE)),
)


def is_node_header(keys: set[str]) -> bool:
    return (
        not keys.isdisjoint(NAME_KEYS) and any(key.startswith("realtime") for key in keys) and "iterations" not in keys
    )


def detect(file: File) -> str | None:
    if header := find_header(file, is_node_header):
        if not {"layername", "execstatus", "realtimems"} <= set(header.keys):
            return "dump"
        return "sorted" if any("%" in title or "proportion" in title.lower() for title in header.titles) else "counters"
    form = next((form for form, sign in _SIGNS if sign.search(file.head)), None)
    if form is None and file.path.suffix in (".log", ".txt"):  # the counters may follow much other output
        form = "log" if any(b"layerType:" in block for block in islice(file.blocks(), _LOG_BLOCKS)) else None
    # Google Benchmark's results have a `real_time` too.
    return None if form == "dump" and '"benchmarks"' in file.head else form


def assume(file: File) -> str:
    start = file.head.lstrip()
    return "graph" if start.startswith("<") else "dump" if start.startswith(("[{", "[\n", "{")) else "log"


def home(path: Path) -> Path | None:
    usual = re.match(r"benchmark_\w*report\.|exec_graph\.xml|console\.log", path.name)
    return path.parent if usual else None


def reports_beside(capture: Capture) -> list[Path]:
    """Where a lone file of counters finds its latency. Of two runs' reports, that in its own format comes first."""
    if capture.is_folder or not capture.files("counters", "sorted", "graph"):
        return []
    return sorted(capture.path.parent.glob("benchmark_report.*"), key=lambda path: path.suffix != capture.path.suffix)


def group(forms: Forms, _top: Path) -> list[tuple[Path, Forms]]:
    folders: dict[Path, Forms] = defaultdict(dict)
    captures = [(file.path, {file: form}) for file, form in forms.items() if form in _ALONE]
    for file, form in forms.items():
        if form not in _ALONE:
            folders[file.path.parent][file] = form
    for folder, found in folders.items():
        # benchmark_app's own names can only be of one run. Several renamed files of one form are several runs.
        renamed = Counter(form for file, form in found.items() if not home(file.path))
        if max(renamed.values(), default=1) == 1:
            captures.append((folder if len(found) > 1 else next(iter(found)).path, found))
        else:
            best = next((form for form in WITH_COUNTERS if form in found.values()), None)
            captures += [(file.path, {file: form}) for file, form in found.items() if form == best]
    return captures

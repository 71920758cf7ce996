"""The flags that several commands share. Each means the same everywhere."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from opgap._model.errors import UsageError, quoted

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="[LABEL=]INPUT...", help="Profiles, capture folders or archives.", show_default=False),
]
Runs = Annotated[
    str | None, typer.Option("--runs", metavar="2-5", help="Only these runs: 3, 2-5 or 2-. They count from 1.")
]
Between = Annotated[
    str | None, typer.Option("--between", metavar="1s..2s", help="Only this range of the trace's time.")
]
Warmup = Annotated[
    int | None, typer.Option("--warmup", metavar="N", help="Runs before the steady ones (1, given three or more).")
]
Format = Annotated[
    str | None,
    typer.Option("--from", metavar="FORMAT", help="onnxruntime, openvino, msprof, kineto or opgap, if not recognised."),
]
Latency = Annotated[
    str | None, typer.Option("--latency", metavar="779.58ms", help="The latency that goes with OpenVINO counters.")
]
TimeUnit = Annotated[
    str | None, typer.Option("--time-unit", metavar="us", help="The unit of times that have none: ns, us, ms or s.")
]
Note = Annotated[
    list[str] | None, typer.Option("--note", metavar="TEXT", help="Keep a remark in the trace. May be repeated.")
]
DeviceMemory = Annotated[
    str | None, typer.Option("--device-memory", metavar="32GB", help="The device's capacity, for memory-headroom.")
]
NoArgs = Annotated[bool, typer.Option("--no-args", help="Leave out the vendor's arguments, for a smaller file.")]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="No progress and no warnings; of a command that writes a file, no output.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Align = Annotated[str, typer.Option("--align", metavar="HOW", help="auto, clock, start, first-run or collectives.")]
Offset = Annotated[
    list[str] | None,
    typer.Option("--offset", metavar="LABEL=+1.5ms", help="Move a source; plus is later. May be repeated."),
]
BatchSize = Annotated[
    str | None,
    typer.Option("--batch-size", metavar="4,1024", help="Batch sizes before and after, to compare throughput."),
]
OUTPUT_HELP = "Its extension picks the format: .pftrace, .json, .opgap.json, .csv or .parquet. Add .gz to compress."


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
    import glob

    path = Path(text)
    if path.exists():
        return [path]
    path = path.expanduser() if text.startswith(("~/", "~\\")) else path
    return [Path(found) for found in sorted(glob.glob(str(path)))] or [path]  # noqa: PTH207 (the pattern may be absolute)


def pairs(flag: str, given: Sequence[str] | None, example: str) -> dict[str, str]:
    if bad := [text for text in given or [] if "=" not in text.strip("=")]:
        raise UsageError(f"{flag} is {quoted(bad[0])}. Write it as {example}.")
    return dict(text.split("=", 1) for text in given or [])

"""One module for each output. The output's extension picks it."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

from opgap._model.errors import UsageError
from opgap._model.trace import Trace
from opgap._writers import chrome, perfetto, tables, unified

Writer = Callable[[Trace, IO[bytes]], None]

# Longest first, since `.opgap.json` ends in `.json`.
WRITERS: dict[str, Writer] = {
    ".opgap.json": unified.write,
    ".pftrace": perfetto.write,
    ".parquet": tables.write_parquet,
    ".json": chrome.write,
    ".csv": tables.write_csv,
}
TIMELINES = (".pftrace", ".json")


def extension_of(path: Path) -> str:
    """The key in WRITERS. `.gz` may follow any but Parquet, which is compressed already."""
    name = path.name.lower()
    found = next((extension for extension in WRITERS if name.removesuffix(".gz").endswith(extension)), None)
    if found is None or name.endswith(".parquet.gz"):
        raise UsageError(
            f"{path}: its extension names no output. "
            "Use .pftrace, .json, .opgap.json or .csv (each may end in .gz), or .parquet."
        )
    return found

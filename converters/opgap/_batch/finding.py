"""Finds the captures under folders and globs, and gives each an output that mirrors its place."""

import glob
import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from opgap._batch.jobs import INDEX_NAME, Job, Recipe
from opgap._model.errors import InputError
from opgap._model.names import plain_name
from opgap._model.version import VERSION
from opgap._readers.capture.files import GZIP_MAGIC, Capture, File
from opgap._readers.discovery import list_files, walk

_PACKED_RATIO = 15  # profiles compress about this well
_PROFILE_NAME = re.compile(
    r".*(profil|op_summary|kernel_details|trace_view|counters_report|\d\d-\d\d-\d\d).*\.(json|csv)(\.gz)?"
)


def find_jobs(patterns: Sequence[str], folder: Path, recipe: Recipe, written: set[Path]) -> tuple[list[Job], int]:
    """The jobs, and how many files are passed over. `written` are the outputs of earlier batches."""
    roots, paths = _expand(patterns)
    top = _common(roots)
    target = folder.absolute()
    # Our own outputs are no inputs, unless the output folder is, or holds, the very folder to search.
    inside = not any(root.is_relative_to(target) for root in roots)
    ours = {
        path
        for path in paths
        if path in written or path == target / INDEX_NAME or (inside and path.is_relative_to(target))
    }
    files = [File(path, shown) for path, shown in paths.items() if path not in ours]
    listing = list_files(files, top, recipe.options.format)
    captures = [
        capture for capture in listing.captures if capture.format != "opgap" or recipe.options.format == "opgap"
    ]
    # A killed profiler leaves an empty or cut file under its usual name. That is a failure, not a stranger.
    suspects = [file for file in listing.others if _PROFILE_NAME.fullmatch(file.path.name) and _is_blank(file)]
    suspects = [
        file for file in suspects if not any(c.is_folder and file.path.is_relative_to(c.path) for c in captures)
    ]
    unreadable = [
        file for file in listing.unreadable if file.path.suffix in (".json", ".csv", ".gz", ".db", ".zip", ".tgz")
    ]
    sources: list[Capture | Path] = [replace(capture, place=_shown(capture.path, paths)) for capture in captures]
    sources += [file.path for file in (*listing.archives, *suspects, *unreadable)]
    sources.sort(key=_path_of)
    used = sum(len(source.forms) if isinstance(source, Capture) else 1 for source in sources)
    outputs = _outputs(sources, top, target, recipe.extension, set(paths) - ours)
    return [_job(source, output, recipe, paths) for source, output in zip(sources, outputs, strict=True)], len(
        paths
    ) - used


def _is_blank(file: File) -> bool:
    return len(file.head.strip()) < 64


def _expand(patterns: Sequence[str]) -> tuple[list[Path], dict[Path, str]]:
    """The folders that the patterns start from, and each file with the name that the user would give it."""
    roots: list[Path] = []
    paths: dict[Path, str] = {}
    for pattern in patterns:
        literal = Path(pattern).exists()
        matches = [pattern] if literal else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (it may be absolute)
        if not matches:
            raise InputError(f"{pattern}: no such folder, and no file matches it. Check the path.")
        root = Path(pattern)
        while (not literal and glob.has_magic(str(root))) or root.is_file():
            root = root.parent
        roots.append(_absolute(root))
        for match in map(Path, matches):
            paths |= {
                _absolute(path): str(path) for path in (walk(match) if match.is_dir() else [match] * match.is_file())
            }
    return roots, paths


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (without following links)


def _common(roots: list[Path]) -> Path:
    try:
        return Path(os.path.commonpath(roots))
    except ValueError:
        raise InputError("the inputs are on different drives. Convert each drive's on its own.") from None


def _path_of(source: Capture | Path) -> Path:
    return source.path if isinstance(source, Capture) else source


def _shown(path: Path, paths: dict[Path, str]) -> str:
    if path in paths:
        return paths[path]
    with suppress(ValueError):
        if not Path(next(iter(paths.values()))).is_absolute():
            return os.path.relpath(path)
    return str(path)


def _outputs(sources: list[Capture | Path], top: Path, target: Path, extension: str, inputs: set[Path]) -> list[Path]:
    """`a/b.json` becomes `a/b.pftrace`. Where that would clash, as with `a/b.csv`, the whole name is kept."""

    def options(source: Capture | Path) -> list[Path]:
        path = _path_of(source)
        place = path.relative_to(top) if path != top else Path(top.name or "capture")
        short = place.name if path.is_dir() else plain_name(place.name)
        format = source.format if isinstance(source, Capture) else "archive"
        names = (
            short,
            place.name,
            f"{place.name}.{format}",
            f"{place.name}.{hashlib.sha256(os.fsencode(place)).hexdigest()[:8]}.{format}",
        )
        return [target / place.with_name(name + extension) for name in names]

    def key(path: Path) -> str:
        return str(path).casefold()  # as Windows and macOS compare names

    choices = list(map(options, sources))
    reserved = {
        key(path) for path in (*inputs, target / INDEX_NAME, *(parent for own in choices for parent in own[0].parents))
    }
    for _ in range(3):
        counts = Counter(key(own[0]) for own in choices)
        choices = [own[1:] if counts[key(own[0])] > 1 or key(own[0]) in reserved else own for own in choices]
    return [own[0] for own in choices]


def _job(source: Capture | Path, output: Path, recipe: Recipe, paths: dict[Path, str]) -> Job:
    files = [file.path for file in source.forms] if isinstance(source, Capture) else [source]
    # A lone counters file takes its latency from the report beside it.
    files += (
        files[0].parent.glob("benchmark_report.*")
        if isinstance(source, Capture) and not source.is_folder and source.format == "openvino"
        else []
    )
    facts, size = [], 0
    for path in files:
        with suppress(OSError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            facts.append((str(path), status.st_size, status.st_mtime_ns))
            size += status.st_size * (_PACKED_RATIO if file.read(2) in (GZIP_MAGIC, b"PK") else 1)
    fingerprint = hashlib.sha256(ascii((VERSION, recipe, facts)).encode()).hexdigest()
    return Job(_shown(_path_of(source), paths), source, output, recipe, size, fingerprint)

"""Which of msProf's files belong to one capture, and what their paths tell."""

import re
from collections import defaultdict
from pathlib import Path

from opgap._readers.capture.files import File
from opgap._readers.msprof.forms import TIMED
from opgap._readers.reader import Forms

_OUTPUT_FOLDER = re.compile(
    r"ASCEND_PROFILER_OUTPUT|mindstudio_profiler_output|summary|timeline|device_\d+|host|data|sqlite"
)

_CAPTURE_FOLDERS = (re.compile(r".*_ascend_(pt|ms)"), re.compile(r"(OP)?PROF_.*"))
_RANK_DATABASE = re.compile(r"ascend_(pytorch|mindspore)_profiler_\d+\.db")
_USUAL_NAME = re.compile(
    r"(op_summary|kernel_details|trace_view|task_time|msprof|ascend_pytorch_profiler|OpBasicInfo)(_slice|_\d+)*\..*"
)


def _vendor_folder(path: Path, top: Path | None) -> Path | None:
    """The capture folder that `path` is in, no higher than `top`."""
    inside = [folder for folder in path.parents if top is None or folder.is_relative_to(top)][:5]
    for pattern in _CAPTURE_FOLDERS:
        if found := next((folder for folder in inside if pattern.fullmatch(folder.absolute().name)), None):
            return found
    # A renamed capture still has the vendor's folders in it.
    if inside and _OUTPUT_FOLDER.fullmatch(inside[0].absolute().name) and inside[0].name not in ("data", "host"):
        return next((folder for folder in inside if not _OUTPUT_FOLDER.fullmatch(folder.name)), inside[-1])
    return None


def home(path: Path) -> Path | None:
    return (_vendor_folder(path, None) or path.parent) if _USUAL_NAME.fullmatch(path.name) else None


def group(forms: Forms, top: Path) -> list[tuple[Path, Forms]]:
    """A capture is what lies in one of the vendor's folders. Any other folder is one if its files fit together."""
    captures: dict[Path, Forms] = defaultdict(dict)
    loose: dict[Path, Forms] = defaultdict(dict)
    for file, form in forms.items():
        if folder := _vendor_folder(file.path, top):
            captures[folder][file] = form
        else:
            loose[file.path.parent][file] = form
    for folder, found in loose.items():
        timed = {file: form for file, form in found.items() if form in TIMED}
        if not timed:
            # Facts and totals are of the capture that they lie in, if any.
            if owner := next((above for above in (folder, *folder.parents[:2]) if above in captures), None):
                captures[owner] |= found
        elif len(found) > 1 and folder not in captures and _one_of_each(timed):
            captures[folder] = found
        else:
            captures |= _by_table(timed)
    return [one for folder, found in captures.items() for one in _apart(folder, found)]


def _one_of_each(forms: Forms) -> bool:
    """Two tables of one form are two captures that someone collected. Slices of one table count as one."""
    return len({(form, _table_name(file)) for file, form in forms.items()}) == len(set(forms.values()))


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
    ranks = {file: form for file, form in forms.items() if _RANK_DATABASE.fullmatch(file.path.name)}
    own: dict[Path, Forms] = {}
    for tables in map(_by_table, (renamed, ranks)):
        if len(tables) > 1:
            own |= tables
    if not own:
        return [(folder, forms)]
    rest = {file: form for file, form in forms.items() if file not in renamed and file not in ranks}
    return [*own.items(), (folder, rest)] if set(rest.values()) & set(TIMED) else list(own.items())


def device_in_path(file: File) -> int | None:
    if match := re.match(r"(?:op_summary|task_time|step_trace|msprof)_(\d{1,4})_\d{1,10}[_.]", file.path.name):
        return int(match[1])
    for folder in file.path.absolute().parents[:2]:
        if match := re.fullmatch(r"device_(\d{1,4})", folder.name):
            return int(match[1])
    return None

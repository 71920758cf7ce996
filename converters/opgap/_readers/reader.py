"""What a format must provide to be read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from opgap._model.options import Options
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture, File

Forms = dict[File, str]


def one_by_one(forms: Forms, _top: Path) -> list[tuple[Path, Forms]]:
    return [(file.path, {file: form}) for file, form in forms.items()]


@dataclass(frozen=True)
class Reader:
    format: str
    # Which of this format's forms a file is, judged by its first bytes; None if it is none of them.
    detect: Callable[[File], str | None]
    read: Callable[[Capture, Options], Trace]
    # The form to try when the user names this format, but `detect` does not recognise the file.
    assume: Callable[[File], str]
    # Sorts the files found under a folder into captures, each with the folder or file that stands for it.
    group: Callable[[Forms, Path], list[tuple[Path, Forms]]] = one_by_one
    # The folder that holds the rest of this file's capture, if its name is one that the vendor always uses.
    home: Callable[[Path], Path | None] = lambda _: None
    # Matches the names that the vendor gives its profiles, by which a blank file is known to be a failed one.
    usual_name: str = r"(?!)"
    # Files outside the capture that `read` may look at too.
    companions: Callable[[Capture], list[Path]] = lambda _: []
    uses_latency: bool = False  # and --time-unit

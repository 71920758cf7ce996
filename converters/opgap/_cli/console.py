"""Results go to standard output; progress and warnings to standard error. Rich is imported once there is any."""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec

from opgap._model.metadata import Diagnostic
from opgap._model.text import printable
from opgap._system import progress

if TYPE_CHECKING:
    from rich.console import Console

_BAR_AFTER_S = 0.3  # a quick step shows none
_MOST_OF_ONE_CODE = 3


def output() -> "Console":
    from rich.console import Console

    from opgap._report.terminal import PIPE_WIDTH

    width = None
    if not sys.stdout.isatty() and "COLUMNS" not in os.environ:
        width = PIPE_WIDTH
    return Console(highlight=False, markup=False, emoji=False, width=width)


def print_json(data: object) -> None:
    """Always UTF-8, whatever the terminal's encoding. Characters that could steer a terminal are escaped."""
    text = msgspec.json.format(msgspec.json.encode(data), indent=1).decode()
    steering = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}
    print_file(text.translate(steering) + "\n")


def print_file(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="replace"))


def warn(diagnostics: Iterable[Diagnostic], *, quiet: bool) -> None:
    if quiet:
        return
    warnings = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "warning"]
    several = len({diagnostic.source for diagnostic in warnings if diagnostic.source}) > 1
    for code in dict.fromkeys(diagnostic.code for diagnostic in warnings):
        same = [diagnostic for diagnostic in warnings if diagnostic.code == code]
        for one in same[:_MOST_OF_ONE_CODE]:
            source = ""
            if several and one.source:
                source = f"{one.source}: "
            remark(f"warning[{code}]: {source}{one.message}")
        more = len(same[_MOST_OF_ONE_CODE:])
        if more:
            remark(f"warning[{code}]: and {more} more like it. `opgap summary --json` lists all.")


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


@contextmanager
def _bar(title: str, total: int) -> Iterator[progress.Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5)
    task, due = bar.add_task(printable(title)[:40], total=total), time.monotonic() + _BAR_AFTER_S

    def advance(amount: int) -> None:
        bar.advance(task, amount)
        if time.monotonic() > due:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def working(*, quiet: bool) -> Iterator[None]:
    logging.getLogger("opgap").disabled = quiet
    display = None
    if sys.stderr.isatty() and not quiet:
        display = _bar
    with progress.shown_on(display):
        yield

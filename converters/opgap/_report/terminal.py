"""Draws on a terminal of any width and encoding. All text is taken literally, never as markup."""

import io
from collections.abc import Callable

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from opgap._model.text import printable
from opgap._report.tabular import Grid

PIPE_WIDTH = 120
_NAME_WIDTH = 70
_FOLDED_WIDTH = 14


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def line(console: Console, content: str | Text = "", style: str = "", indent: int = 0) -> None:
    """In a pipe a line stays whole, so that it can be searched."""
    shown = content if isinstance(content, Text) else text(content, style)
    if console.is_terminal and shown:  # padded, an empty line would vanish
        console.print(Padding(shown, (0, 0, 0, indent), expand=False))
    else:
        console.print(Text(" " * indent) + shown, soft_wrap=True)


def table(*justify: str) -> Table:
    grid = Table(box=None, show_header=False, pad_edge=False, padding=(0, 1), header_style="dim")
    for side in justify:
        grid.add_column(justify=side, no_wrap=side == "right", overflow="fold")  # type: ignore[arg-type]
    return grid


def show(console: Console, grid: Table) -> None:
    for segments in console.render_lines(grid, console.options.update_width(max(console.width - 2, 20)), pad=False):
        drawn = Text.assemble("  ", *((segment.text, segment.style or "") for segment in segments))
        drawn.rstrip()
        console.print(drawn, soft_wrap=True)


def show_grid(console: Console, grid: Grid) -> None:
    if not grid.rows:
        return
    rows = [[_shortened(cell) for cell in row] for row in grid.rows]
    line(console)
    line(console, grid.title, "bold", 2)
    widths = [max(map(cell_len, column)) for column in zip(grid.header, *rows, strict=True)]
    least = [width if at in grid.numeric else min(width, _FOLDED_WIDTH) for at, width in enumerate(widths)]
    if sum(least) + 2 * len(least) > console.width:
        # Columns would be folded to a few letters each, so each row becomes a paragraph.
        for first, *rest in rows:
            pairs = (f"{title.lower()} {cell}".strip() for title, cell in zip(grid.header[1:], rest, strict=True))
            line(console, f"{grid.header[0]} {first}" if 0 in grid.numeric else first, indent=2)
            line(console, ", ".join(pairs), "dim", 4)
        return
    drawn = table(*("right" if column in grid.numeric else "left" for column in range(len(grid.header))))
    drawn.add_row(*(text(title, "dim") for title in grid.header))
    for row in rows:
        drawn.add_row(*map(text, row))
    show(console, drawn)


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _NAME_WIDTH else f"{cell[:22]}...{cell[25 - _NAME_WIDTH :]}"


def bar(console: Console, fraction: float, colour: str) -> Text:
    width = min(max((console.width - 44) // 2, 4), 30)
    block = "#" if console.options.ascii_only else "\N{FULL BLOCK}"
    return Text(block * round(fraction * width), colour, no_wrap=True)


def as_string(draw: Callable[[Console], None]) -> str:
    out = io.StringIO()
    draw(Console(file=out, width=PIPE_WIDTH, force_terminal=False, force_jupyter=False, color_system=None))
    return out.getvalue().rstrip()

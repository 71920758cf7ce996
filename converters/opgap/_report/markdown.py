"""A summary as Markdown."""

import re

from opgap._model import units
from opgap._model.summary import SummaryData
from opgap._model.text import printable
from opgap._model.vocabulary import KIND_OF_CAUSE, KIND_TITLES
from opgap._report.tabular import Grid, operator_grids, side_by_side


def _escaped(text: str) -> str:
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)


def _markdown_table(grid: Grid) -> list[str]:
    rules = ["---:" if column in grid.numeric else "---" for column in range(len(grid.header))]
    lines = [grid.header, rules, *([*map(_escaped, row)] for row in grid.rows)]
    return (
        [f"### {_escaped(grid.title)}", "", *(f"| {' | '.join(cells)} |" for cells in lines), ""] if grid.rows else []
    )


def as_markdown(summary: SummaryData) -> str:
    lines = _markdown_table(side_by_side(summary))
    lines += [f"{_escaped(part.message)}\n" for part in (summary.alignment, summary.collectives) if part]
    for device in summary.devices:
        parts = [(KIND_TITLES[kind], kind, time) for kind, time in device.budget_ns.items()]
        parts += [
            (f"{KIND_TITLES[KIND_OF_CAUSE[cause]]}: {cause}", cause, time) for cause, time in device.causes_ns.items()
        ]
        rows = [
            [title, device.mark(part) + units.duration(time), units.share(time, device.window_ns)]
            for title, part, time in parts
            if time
        ]
        lines += [
            f"## {_escaped(device.name)}",
            "",
            *_markdown_table(Grid("Budget", ["Kind", "Time", "Share"], rows, range(1, 3))),
        ]
        lines += [line for grid in operator_grids(device) for line in _markdown_table(grid)]
    lines += ["## Findings", ""]
    for place, finding in enumerate(summary.findings, 1):
        saving = units.tilde(finding.estimated) + units.duration(finding.saving_ns)
        lines.append(
            f"{place}. **{finding.id}** "
            + _escaped(f"({finding.device}, up to {saving}): {finding.message} {finding.advice}")
        )
    return "\n".join([*lines, *([] if summary.findings else ["None."])]) + "\n"

"""The steps that several commands take."""

from collections.abc import Sequence
from pathlib import Path

from opgap import _pipeline
from opgap._cli import arguments, console
from opgap._model import units
from opgap._model.options import AnalysisOptions, ReadOptions
from opgap._model.trace import Trace
from opgap._writers import TIMELINES, extension_of


def load_all(inputs: Sequence[str], options: ReadOptions, align: str, offset: Sequence[str] | None) -> Trace:
    moves = {
        label: units.parse_duration(text) for label, text in arguments.pairs("--offset", offset, "LABEL=+1.5ms").items()
    }
    paths, labels = arguments.labelled(inputs)
    return _pipeline.load_merged(paths, labels, options, align, moves)


def save_and_show(trace: Trace, output: Path, analysis_options: AnalysisOptions, *, no_args: bool, quiet: bool) -> None:
    """Warnings wait until the file is written, so that a failure is one line."""
    analysis = _pipeline.analyse(trace, analysis_options)
    _pipeline.share_devices(analysis, output, args=not no_args)
    summary = analysis.brief
    remarks = _pipeline.save(analysis, output, args=not no_args)
    console.warn([*summary.diagnostics, *remarks], quiet=quiet)
    if not quiet:
        from opgap._report.summary_text import show_budgets
        from opgap._report.terminal import line

        screen = console.output()
        show_budgets(screen, summary)
        hint = "  (open it on ui.perfetto.dev)" if extension_of(output) in TIMELINES else ""
        line(screen, f"Wrote {output}{hint}")

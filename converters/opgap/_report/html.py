"""The templates behind the report, the viewer's panel and a notebook's summary. They escape all that they show."""

from pathlib import Path

import jinja2

from opgap._model import units
from opgap._model.summary import SummaryData
from opgap._model.version import VERSION
from opgap._model.vocabulary import CAUSE_MEANINGS, KIND_OF_CAUSE, KIND_TITLES
from opgap._report.tabular import operator_grids
from opgap._system.resources import data_folder
from opgap._writers.colours import KIND_COLOURS

_MOST_LABELS = 4
_TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, **values: object) -> str:
    folders = _TEMPLATES, data_folder("perfetto_ext") / "panel"
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders, encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["duration"] = units.duration
    environment.filters["time_range"] = units.time_range
    environment.globals |= {
        "share": units.share,
        "colours": KIND_COLOURS,
        "titles": KIND_TITLES,
        "meanings": CAUSE_MEANINGS,
        "kind_of": KIND_OF_CAUSE,
        "operator_grids": operator_grids,
        "version": VERSION,
        "script": _script,
    }
    return environment.get_template(template).render(values)


def _script(*names: str) -> str:
    """These files as they are. As templates, their JSDoc types would be read as Jinja's double braces."""
    return "\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in names)


def page_title(summary: SummaryData) -> str:
    labels = [source.label for source in summary.sources]
    title = ", ".join(labels[:_MOST_LABELS])
    if len(labels) > _MOST_LABELS:
        title += " and more"
    return title


def summary_html(summary: SummaryData) -> str:
    return render("notebook.html", summary=summary)

"""Finds the data folders and the optional packages."""

import importlib
from pathlib import Path
from types import ModuleType

from opgap._model.errors import OpgapError

_PACKAGE = Path(__file__).resolve().parents[1]


def data_folder(name: str) -> Path:
    """`schema` or `perfetto_ext`: inside an installed package, else at the repository's root."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parents[1] / name


def missing_extra(what: str, extra: str) -> OpgapError:
    return OpgapError(f'{what} is not installed. In opgap\'s folder, run: pip install ".[{extra}]"')


def optional(module: str, extra: str) -> ModuleType:
    """Import a package that one of opgap's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(module.partition(".")[0], extra) from error

"""Every reader: opgap's own, and those that installed packages offer.

Every command asks all readers about its files, and then uses one or two. So the larger ones import their parsers only
within `read`, which shortens each start.
"""

import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from opgap._model.errors import OpgapError, UsageError, quoted
from opgap._readers import (
    context,
    gbench,
    kineto,
    msprof,
    nsys,
    onnxruntime,
    openvino,
    own,
    qnn,
    tables,
    tflite,
    trtexec,
)
from opgap._readers.reader import Reader

ENTRY_POINT_GROUP = "opgap.readers"
OWN = own.READER
CONTEXT = context.READER  # asked last: see `last_resort`
BUILT_IN = (
    onnxruntime.READER,
    openvino.READER,
    msprof.READER,
    kineto.READER,
    nsys.READER,
    qnn.READER,
    tflite.READER,
    trtexec.READER,
    gbench.READER,
    CONTEXT,
    OWN,
)
# What people call each format besides, in lower case and without punctuation.
_OTHER_NAMES = {
    "onnxruntime": "ort onnx onnxrt",
    "openvino": "ov benchmarkapp",
    "msprof": "ascend cann torchnpu mindstudio huawei",
    "kineto": "pytorch torch pt torchprofiler pytorchprofiler",
    "nsys": "nsight nsightsystems",
    "qnn": "qualcomm qairt qhas",
    "tflite": "litert tensorflowlite",
    "trtexec": "tensorrt trt",
    "gbench": "googlebenchmark googlebench gbenchmark benchmark",
    "chrome": "chrometrace chrometracing traceevent",
    "opgap": "opgapjson",
}
_PLAIN_SUFFIXES = (".gz", ".tgz", ".tar", ".zip", ".txt", ".tsv")  # any format's files may have these


@cache
def all_readers() -> tuple[Reader, ...]:
    readers = {reader.format: reader for reader in BUILT_IN}
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        reader = _installed(entry)
        if reader.format in readers:
            raise _unusable(entry, f"another reader is called {quoted(reader.format)} too")
        readers[reader.format] = reader
    return tuple(readers.values())


def _installed(entry: EntryPoint) -> Reader:
    try:
        reader = entry.load()
    except Exception as error:  # another package's import can raise anything
        raise _unusable(entry, f"{type(error).__name__}: {error}") from error
    if not isinstance(reader, Reader):
        raise _unusable(entry, "it is not an opgap.readers.Reader")
    return reader


def _unusable(entry: EntryPoint, reason: str) -> OpgapError:
    package = entry.dist.name if entry.dist else entry.module
    return OpgapError(f"the reader {entry.value} cannot be used ({reason}). Upgrade or uninstall {package}.")


def reader_named(format: str) -> Reader:
    """By its own name, or else by its title or another usual name, in any case."""
    for reader in all_readers():
        if reader.format == format:
            return reader
    for reader in all_readers():
        names = [reader.format, reader.title, *_OTHER_NAMES.get(reader.format, "").split()]
        if tables.key(format) in map(tables.key, names):
            return reader
    known = ", ".join(reader.format for reader in all_readers())
    raise UsageError(f"--from is {quoted(format)}. Use one of: {known}. `opgap formats` says what each is.")


def advice_by_format() -> dict[str, Mapping[str, str]]:
    return {reader.format: reader.advice for reader in all_readers()}


def plain_name(name: str) -> str:
    """A file's name without the extensions that only tell its format."""
    return _suffixes().sub("", name) or name


@cache
def _suffixes() -> re.Pattern[str]:
    known = {*_PLAIN_SUFFIXES, *(suffix for reader in all_readers() for suffix in reader.suffixes)}
    return re.compile(f"({'|'.join(map(re.escape, sorted(known)))})+$", re.IGNORECASE)

"""The inputs that `record` feeds a model: from a file, or seeded."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgap._model.errors import InputError, UsageError, quoted

Bounds = tuple[int, int]  # of one dimension; equal for a fixed one
Feed = dict[str, NDArray[Any]]

EVERY_INPUT = "*"
_FREE_SIZE = 32  # for a free dimension other than the first, which is taken to be the batch


@dataclass(frozen=True)
class Port:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[Bounds | None, ...]  # None for a free dimension


def parse_shapes(flag: str, given: Sequence[str], *, ranges: bool) -> dict[str, list[tuple[Bounds, ...]]]:
    """`ids=1x32` by name, in the order given. A shape with no name is for every input of its rank."""
    found: dict[str, list[tuple[Bounds, ...]]] = {}
    size = r"\d{1,9}(?:\.\.\d{1,9})?" if ranges else r"\d{1,9}"
    for text in [given] if isinstance(given, str) else given:
        name, _, shape = text.rpartition("=")
        if not re.fullmatch(rf"{size}(?:x{size})*", shape):
            example = "NAME=1x32 or NAME=1x1..128" if ranges else "NAME=1x32"
            raise UsageError(f"{flag} is {quoted(text)}. Write it as {example}.")
        bounds = tuple((int(part.split("..")[0]), int(part.split("..")[-1])) for part in shape.split("x"))
        if any(low > high for low, high in bounds):
            raise UsageError(f"{flag} is {quoted(text)}. A range goes from the lower size to the higher.")
        found.setdefault(name or EVERY_INPUT, []).append(bounds)
    return found


def for_ports(
    flag: str, shapes: dict[str, list[tuple[Bounds, ...]]], ports: list[Port]
) -> dict[str, list[tuple[Bounds, ...]]]:
    """The same under each input's own name, checked against the model."""
    known = {port.name: port for port in ports}
    if unknown := shapes.keys() - known.keys() - {EVERY_INPUT}:
        raise UsageError(f"{flag} names {quoted(unknown.pop())}, but the model's inputs are: {', '.join(known)}.")
    general = shapes.get(EVERY_INPUT, [])
    found = {
        port.name: own
        for port in ports
        if (own := shapes.get(port.name) or [s for s in general if len(s) == len(port.shape)])
    }
    if general and not found:
        raise UsageError(f"{flag} fits the rank of no input. Name one of: {', '.join(known)}.")
    return found


def make_feeds(ports: list[Port], shapes: dict[str, list[tuple[Bounds, ...]]], file: Path | None) -> list[Feed]:
    """One feed for each shape in turn. An input that was given no shape follows the first that has one of its rank."""
    real = _read(file, ports) if file else {}
    asked = for_ports("--shape", shapes, ports)
    if both := shapes.keys() & real.keys():
        raise UsageError(f"--shape and --input both give {quoted(both.pop())}. Leave one out.")
    random = np.random.default_rng(0)
    feeds = []
    for turn in range(max(map(len, asked.values()), default=1)):
        sizes = {name: tuple(low for low, _ in own[turn % len(own)]) for name, own in asked.items()}
        sizes |= {name: array.shape for name, array in real.items()}
        feed = {}
        for port in ports:
            shape = sizes[port.name] if port.name in sizes else _usual_shape(port, list(sizes.values()))
            # A runtime shows an unknown rank as no dimensions, so such an input is left to it.
            if port.shape and (
                len(shape) != len(port.shape)
                or any(
                    bounds and not bounds[0] <= size <= bounds[1]
                    for size, bounds in zip(shape, port.shape, strict=True)
                )
            ):
                wanted = "x".join("?" if b is None else "..".join(map(str, dict.fromkeys(b))) for b in port.shape)
                raise UsageError(
                    f"input {quoted(port.name)} takes {wanted}, not {'x'.join(map(str, shape))}. "
                    "Feed that, or change it with --reshape."
                )
            feed[port.name] = real[port.name] if port.name in real else _generate(port, shape, random)
        feeds.append(feed)
    return feeds


def _usual_shape(port: Port, others: list[tuple[int, ...]]) -> tuple[int, ...]:
    like = next((shape for shape in others if len(shape) == len(port.shape)), (1, *[_FREE_SIZE] * len(port.shape)))
    return tuple(
        size if bounds is None else min(max(size, bounds[0]), bounds[1])
        for size, bounds in zip(like, port.shape, strict=False)
    )


def _generate(port: Port, shape: tuple[int, ...], random: np.random.Generator) -> NDArray[Any]:
    if port.dtype.kind == "f":
        return np.asarray(random.standard_normal(shape), port.dtype)
    if port.dtype.kind not in "iub":
        raise UsageError(
            f"input {quoted(port.name)} has a type that cannot be generated. Give it with --input FILE.npz."
        )
    if "mask" in port.name.lower() or "len" in port.name.lower():
        return np.ones(shape, port.dtype)
    # Integers are mostly indices, and 0 and 1 are valid in a table of any useful size. Bytes are pixels.
    return np.asarray(random.integers(0, 256 if port.dtype == np.uint8 else 2, shape), port.dtype)


def _read(file: Path, ports: list[Port]) -> Feed:
    try:
        with np.load(file, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in archive.files}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or "it is not an .npz of plain arrays"
        raise InputError(
            f"{file}: cannot be read ({reason}). Save the inputs with numpy.savez(path, name=array)."
        ) from None
    types = {port.name: port.dtype for port in ports}
    if unknown := arrays.keys() - types.keys():
        raise InputError(
            f"{file}: it has {quoted(unknown.pop())}, but the model's inputs are: {', '.join(types)}. Rename it."
        )
    if odd := [name for name, array in arrays.items() if not np.can_cast(array.dtype, types[name], "same_kind")]:
        raise InputError(
            f"{file}: {quoted(odd[0])} is {arrays[odd[0]].dtype}, but the model takes {types[odd[0]]}. Convert it."
        )
    return {name: np.asarray(array, types[name], order="C") for name, array in arrays.items()}

"""Tensors' shapes and data types, and one spelling of them for all vendors: `[2,64];[]` and `float16;int64`."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import Annotated

import polars as pl
from msgspec import Meta

from opgap._model.distinct import distinct_rows
from opgap._model.metadata import Record

# The arguments in which a signature is shown.
TEXT_COLUMNS = ("input_shapes", "input_types", "output_shapes", "output_types")

_ALIASES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "mlfloat16": "float16",
    "bf16": "bfloat16",
    "boolean": "bool",
    "bool8": "bool",
    "int": "int32",
    "long int": "int64",
    **{f"{short}{bits}": f"float{bits}" for short in ("f", "fp") for bits in (16, 32, 64)},
    **{
        f"{short}{bits}": f"{name}{bits}"
        for short, name in (("i", "int"), ("u", "uint"))
        for bits in (4, 8, 16, 32, 64)
    },
}
_DIMENSION = re.compile(r"-?\d[\d.]*|(?<!\d)[^\d\s,()\[\]][^\s,()\[\]]*")
_SIZE = re.compile(r"-?\d{1,18}", re.ASCII)

Shape = tuple[int | str, ...]


class Tensor(Record, frozen=True, kw_only=False, gc=False, omit_defaults=True):
    """One input or output of an operator."""

    shape: Annotated[Shape | None, Meta(description="Null if unknown. A dynamic dimension is text, such as `?`.")] = (
        None
    )
    dtype: Annotated[str | None, Meta(description="As NumPy names it: float16, int64, bool.")] = None


class Signature(Record, frozen=True, kw_only=False, gc=False, omit_defaults=True):
    """The tensors of an operator's call, or of a run."""

    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    causal: Annotated[bool, Meta(description="It is an attention whose queries see no later keys.")] = False


def shapes(tensors: Iterable[Iterable[object]]) -> str:
    return ";".join(f"[{','.join(map(str, dimensions))}]" for dimensions in tensors)


def types(names: Iterable[str]) -> str:
    plain = (name.strip().lower().removeprefix("dt_").removeprefix("c10::") for name in names)
    return ";".join(_ALIASES.get(name, name) for name in plain)


def shapes_text(tensors: tuple[Tensor, ...]) -> str | None:
    return shapes(tensor.shape for tensor in tensors if tensor.shape is not None) or None


def types_text(tensors: tuple[Tensor, ...]) -> str | None:
    return ";".join(tensor.dtype for tensor in tensors if tensor.dtype is not None) or None


def distinct_signatures(texts: pl.DataFrame) -> tuple[list[Signature], pl.Series]:
    """The signatures that a frame's TEXT_COLUMNS spell, and which of them each row has (null for none).

    A million calls have few distinct ones, so each is parsed once.
    """
    present = [name for name in TEXT_COLUMNS if name in texts.columns]
    if not present:
        return [], pl.repeat(None, texts.height, dtype=pl.Int32, eager=True)
    texts = texts.select(present).with_columns(pl.exclude(pl.Categorical).cast(pl.String))
    distinct, rows = distinct_rows(texts)
    is_known = pl.any_horizontal(pl.all().is_not_null())
    numbers = distinct.select(signature=pl.when(is_known).then(is_known.cum_sum().cast(pl.Int32) - 1)).to_series()
    signatures = [
        Signature(
            _parse(row.get("input_shapes"), row.get("input_types")),
            _parse(row.get("output_shapes"), row.get("output_types")),
        )
        for row in distinct.filter(is_known).cast(pl.String).iter_rows(named=True)
    ]
    return signatures, numbers[pl.Series(rows)]


def _parse(shape_list: str | None, type_list: str | None) -> tuple[Tensor, ...]:
    each_shape = [_parse_shape(text) for text in shape_list.split(";")] if shape_list else []
    each_type = type_list.split(";") if type_list else []
    return tuple(Tensor(shape, dtype) for shape, dtype in zip_longest(each_shape, each_type))


def _parse_shape(text: str) -> Shape:
    return tuple(int(size) if _SIZE.fullmatch(size) else size for size in _DIMENSION.findall(text))

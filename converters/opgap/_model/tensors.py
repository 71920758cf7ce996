"""One spelling of shapes and data types for all vendors: `[2,64];[]` and `float16;int64`."""

from collections.abc import Iterable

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


def shapes(tensors: Iterable[Iterable[object]]) -> str:
    return ";".join(f"[{','.join(map(str, dimensions))}]" for dimensions in tensors)


def types(names: Iterable[str]) -> str:
    plain = (name.strip().lower().removeprefix("dt_").removeprefix("c10::") for name in names)
    return ";".join(_ALIASES.get(name, name) for name in plain)

"""The types of NVIDIA's PTX. This module replaces `pyptx.types`, by a change of import.

`from_name` also knows the newer types, such as "e2m1x2" and "ue8m0".
"""

from dataclasses import dataclass, field

from ._native import ptx_types

__all__ = [
    "PtxType",
    "b8",
    "b16",
    "b32",
    "b64",
    "b128",
    "bf16",
    "bf16x2",
    "e4m3",
    "e5m2",
    "f16",
    "f16x2",
    "f32",
    "f64",
    "from_name",
    "pred",
    "s8",
    "s16",
    "s32",
    "s64",
    "tf32",
    "u8",
    "u16",
    "u32",
    "u64",
]


@dataclass(frozen=True, repr=False)
class PtxType:
    """A PTX type. Two are equal when their names are."""

    name: str
    bits: int = field(compare=False)

    @property
    def ptx(self) -> str:
        """The name as PTX spells it, such as ".f32"."""
        return "." + self.name

    def __repr__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        """A listed type unpickles to its singleton."""
        if _LISTED.get(self.name) is self:
            return from_name, (self.name,)
        return PtxType, (self.name, self.bits)


_LISTED = {name: PtxType(name, bits) for name, bits in ptx_types()}


def from_name(name: str) -> PtxType:
    """The type of this name, with or without its dot. Raises ValueError if there is none."""
    if not isinstance(name, str):
        raise TypeError(f"the name of a PTX type is a string, not {type(name).__name__}")
    try:
        return _LISTED[name.lstrip(".")]
    except KeyError:
        raise ValueError(f"unknown PTX type {name!r}") from None


b8 = from_name("b8")
b16 = from_name("b16")
b32 = from_name("b32")
b64 = from_name("b64")
b128 = from_name("b128")
u8 = from_name("u8")
u16 = from_name("u16")
u32 = from_name("u32")
u64 = from_name("u64")
s8 = from_name("s8")
s16 = from_name("s16")
s32 = from_name("s32")
s64 = from_name("s64")
f16 = from_name("f16")
f16x2 = from_name("f16x2")
bf16 = from_name("bf16")
bf16x2 = from_name("bf16x2")
tf32 = from_name("tf32")
f32 = from_name("f32")
f64 = from_name("f64")
e4m3 = from_name("e4m3")
e5m2 = from_name("e5m2")
pred = from_name("pred")

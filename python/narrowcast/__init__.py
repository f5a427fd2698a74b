"""The number formats of machine learning, correctly rounded and converted at memory speed.

>>> import narrowcast as nc
>>> nc.cast([0.3, 1000.0], "float8_e4m3fn", overflow="saturate").tolist()
[0.3125, 448.0]
"""

from . import ptx
from ._convert import cast, pack, round, unpack
from ._files import load, save
from ._native import DataType, __version__
from ._quantize import Quantized, quantize
from ._types import Format, Limits, TypeCode, limits

__all__ = [
    "DataType",
    "Format",
    "Limits",
    "Quantized",
    "TypeCode",
    "__version__",
    "cast",
    "limits",
    "load",
    "pack",
    "ptx",
    "quantize",
    "round",
    "save",
    "unpack",
]

# Pickles name a class by its module, so they should name the public one.
for _class in (Format, Limits, Quantized, TypeCode):
    _class.__module__ = __name__
del _class

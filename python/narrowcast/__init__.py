"""The number formats of machine learning, correctly rounded and converted at memory speed.

>>> import narrowcast as nc
>>> nc.cast([0.3, 1000.0], "float8_e4m3fn", overflow="saturate").tolist()
[0.3125, 448.0]
"""

from . import checkpoint, ggml, ptx
from ._calibration import calibrate
from ._convert import cast, pack, round, unpack
from ._distance import ulp_distance
from ._fake import fake_quantize
from ._files import load, save
from ._include import get_include
from ._matmul import MatrixUnit, matmul, matrix_units
from ._native import DataType, __version__
from ._quantize import quantize
from ._quantized import Quantized
from ._swizzle import swizzle, unswizzle
from ._types import Format, Limits, TypeCode, limits

__all__ = [
    "DataType",
    "Format",
    "Limits",
    "MatrixUnit",
    "Quantized",
    "TypeCode",
    "__version__",
    "calibrate",
    "cast",
    "checkpoint",
    "fake_quantize",
    "get_include",
    "ggml",
    "limits",
    "load",
    "matmul",
    "matrix_units",
    "pack",
    "ptx",
    "quantize",
    "round",
    "save",
    "swizzle",
    "ulp_distance",
    "unpack",
    "unswizzle",
]

# Pickles name a class by its module, so they should name the public one.
for _class in (Format, Limits, MatrixUnit, Quantized, TypeCode):
    _class.__module__ = __name__
del _class

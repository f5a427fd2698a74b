"""The block types of GGUF files, as arrays of bytes in the shapes that the `gguf` package uses.

The types are q4_0, q4_1, q5_0, q5_1, q8_0, q2_k to q6_k, iq4_nl, iq4_xs, mxfp4 and nvfp4.
"""

from ._ggml import dequantize, quantize

__all__ = ["dequantize", "quantize"]

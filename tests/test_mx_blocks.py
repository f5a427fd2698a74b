"""MX quantization against gfloat."""

import gfloat
import gfloat.formats
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

FORMATS = {
    "mxfp8": gfloat.formats.format_info_mxfp8_e4m3,
    "mxfp4": gfloat.formats.format_info_mxfp4_e2m1,
}


@pytest.mark.parametrize("scheme", FORMATS)
def test_the_floor_rule_equals_gfloats(command, tmp_path, scheme):
    rng = np.random.default_rng(0)
    values = (rng.standard_normal((40, 128)) * 10.0 ** rng.uniform(-6, 6, (40, 1))).astype(
        np.float32
    )
    source, quantized, decoded = (tmp_path / f"{name}.safetensors" for name in "abc")
    save_file({"layer.weight": values}, source)
    command.run("quantize", source, quantized, "--to", scheme, "--scale-rule", "floor")
    command.run("dequantize", quantized, decoded, "--to", "float32")

    blocks = values.astype(np.float64).reshape(-1, 32)
    expected = [
        gfloat.quantize_block(FORMATS[scheme], block, gfloat.compute_scale_amax) for block in blocks
    ]
    np.testing.assert_array_equal(load_file(decoded)["layer.weight"].reshape(-1, 32), expected)

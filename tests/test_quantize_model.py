"""`narrowcast quantize` and `dequantize` on a real model. With -s, it prints its figures."""

import pytest
from models import SCHEMES, kl_divergence, load, predict
from transformers import AutoModelForCausalLM, AutoTokenizer

# The least SQNR, which is at least llm-compressor's; and a KL divergence far below rubbish's.
LIMITS = {
    "fp8": (31.55, 0.05),
    "fp8-tensor": (31.48, 0.05),
    "fp8-block": (31.50, 0.05),
    "mxfp8": (31.50, 0.05),
    "mxfp4": (18.89, 0.8),
    "nvfp4": (21.75, 0.4),
    "int4": (20.0, 0.6),
}


@pytest.fixture(scope="module")
def predictions(smollm):
    tokenizer = AutoTokenizer.from_pretrained(smollm)
    return lambda folder: predict(load(AutoModelForCausalLM, folder), tokenizer)


@pytest.fixture(scope="module")
def original(smollm, predictions):
    return predictions(smollm)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_transformers_loads_it_and_its_decoding(
    command, smollm, predictions, original, tmp_path, scheme
):
    report = command.json("quantize", smollm, tmp_path / "quantized", "--to", scheme)
    command.run("dequantize", tmp_path / "quantized", tmp_path / "decoded")
    least_sqnr, most_kl = LIMITS[scheme]
    assert sum(tensor["action"] == "quantize" for tensor in report["tensors"]) == 210
    assert report["sqnr_db"] >= least_sqnr

    quantized, decoded = (
        kl_divergence(original, predictions(tmp_path / name)) for name in ["quantized", "decoded"]
    )
    size, sqnr = report["output_bytes"], report["sqnr_db"]
    print(f"\n{scheme}: {size} bytes, {sqnr:.2f} dB, KL {quantized:.4f}, decoded {decoded:.4f}")
    assert quantized < most_kl
    assert decoded < most_kl
    for name in ["quantized", "decoded"]:
        (tmp_path / name / "model.safetensors").unlink()

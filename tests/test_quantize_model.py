"""`narrowcast quantize` and `dequantize` on a real model. With -s, it prints its figures."""

import pytest
from models import SCHEMES, kl_divergence, load, predict
from transformers import AutoTokenizer

# The least SQNR, which is at least llm-compressor's to two decimals; and a KL divergence far below
# rubbish's.
LIMITS = {
    "distilbert": {
        "fp8": (31.59, 0.001),
        "fp8-tensor": (31.54, 0.0015),
        "fp8-block": (31.57, 0.0015),
        "mxfp8": (31.54, 0.0005),
        "mxfp4": (18.85, 0.025),
        "nvfp4": (21.75, 0.01),
        "int4": (19.1, 0.03),
        "int8": (39.0, 0.004),
    },
    "smollm": {
        "fp8": (31.55, 0.05),
        "fp8-tensor": (31.48, 0.05),
        "fp8-block": (31.50, 0.05),
        "mxfp8": (31.50, 0.05),
        "mxfp4": (18.89, 0.8),
        "nvfp4": (21.75, 0.4),
        "int4": (20.0, 0.6),
        "int8": (41.3, 0.08),
    },
}
LINEAR_LAYERS = {"distilbert": 6 * 6, "smollm": 30 * 7}


@pytest.fixture(scope="module")
def predictions(real_model):
    tokenizer = AutoTokenizer.from_pretrained(real_model.folder)
    return lambda folder: predict(load(real_model.model_class, folder), tokenizer)


@pytest.fixture(scope="module")
def original(real_model, predictions):
    return predictions(real_model.folder)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_transformers_loads_it_and_its_decoding(
    command, real_model, predictions, original, tmp_path, scheme
):
    report = command.json("quantize", real_model.folder, tmp_path / "quantized", "--to", scheme)
    command.run("dequantize", tmp_path / "quantized", tmp_path / "decoded")
    least_sqnr, most_kl = LIMITS[real_model.name][scheme]
    actions = [tensor["action"] for tensor in report["tensors"]]
    assert actions.count("quantize") == LINEAR_LAYERS[real_model.name]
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

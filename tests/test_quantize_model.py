"""`narrowcast quantize` and `dequantize` on a real model. With -s, it prints its figures."""

import pytest
from models import SCHEMES, kl_divergence, load, predict
from transformers import AutoTokenizer

# The least SQNR, which is at least llm-compressor's to two decimals. Then the most KL divergence,
# as transformers runs the model and once it is decoded: 1.2 times the larger of the values
# measured with AVX2 and with AVX-512. DistilBERT with quantized activations has up to 1.5 times,
# because there the two differ by half.
LIMITS = {
    "distilbert": {
        "fp8": (31.59, 0.001, 0.00026),
        "fp8-tensor": (31.54, 0.001, 0.00031),
        "fp8-block": (31.57, 0.0007, 0.00039),
        "mxfp8": (31.54, 0.00028, 0.00028),
        "mxfp4": (18.85, 0.018, 0.018),
        "nvfp4": (21.75, 0.0074, 0.0074),
        "int4": (19.1, 0.0205, 0.0205),
        "int8": (39.0, 0.0048, 0.000091),
    },
    "smollm": {
        "fp8": (31.55, 0.03, 0.017),
        "fp8-tensor": (31.48, 0.035, 0.018),
        "fp8-block": (31.50, 0.015, 0.015),
        "mxfp8": (31.50, 0.016, 0.016),
        "mxfp4": (18.89, 0.62, 0.62),
        "nvfp4": (21.75, 0.19, 0.19),
        "int4": (20.0, 0.39, 0.39),
        "int8": (41.3, 0.058, 0.006),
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
    least_sqnr, most_kl, most_decoded_kl = LIMITS[real_model.name][scheme]
    actions = [tensor["action"] for tensor in report["tensors"]]
    assert actions.count("quantize") == LINEAR_LAYERS[real_model.name]
    assert report["sqnr_db"] >= least_sqnr

    quantized, decoded = (
        kl_divergence(original, predictions(tmp_path / name)) for name in ["quantized", "decoded"]
    )
    size, sqnr = report["output_bytes"], report["sqnr_db"]
    print(f"\n{scheme}: {size} bytes, {sqnr:.2f} dB, KL {quantized:.3g}, decoded {decoded:.3g}")
    assert quantized < most_kl
    assert decoded < most_decoded_kl
    for name in ["quantized", "decoded"]:
        (tmp_path / name / "model.safetensors").unlink()

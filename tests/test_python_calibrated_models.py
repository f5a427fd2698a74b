"""What a calibration does for `quantize`. With -s, it prints the real models' figures."""

import json
import shutil
from pydoc_data.topics import topics

import pytest
import torch
import transformers as tf
from models import distance, kl_divergence, load, predict
from tiny_models import DEPTH, EXPERTS, Family

import narrowcast as nc


@pytest.fixture(scope="module")
def divergence(real_model, tmp_path_factory):
    """Quantizes a published model, and gives the KL divergence of its predictions."""
    source, model_class = real_model.folder, real_model.model_class
    folder = tmp_path_factory.mktemp(real_model.name)
    tokenizer = tf.AutoTokenizer.from_pretrained(source)
    # The openings of 16 pages of Python's reference, which is nothing like the text to predict.
    pages = [page for _, page in sorted(topics.items()) if len(page) > 2000][:16]
    batch = tokenizer(pages, truncation=True, max_length=128, return_tensors="pt")
    calibration = folder / "calibration.safetensors"
    nc.calibrate(load(model_class, source, dtype=torch.float32), [batch], calibration)
    original = predict(load(model_class, source), tokenizer)

    def measure(scheme, is_calibrated, activations=False):
        output = folder / "quantized"
        options = {"calibration": calibration if is_calibrated else None, "quiet": True}
        nc.checkpoint.quantize(source, output, to=scheme, activations=activations, **options)
        result = kl_divergence(original, predict(load(model_class, output), tokenizer))
        shutil.rmtree(output)
        print(f"\n{scheme}, {is_calibrated=}, {activations=}: KL {result:.4f}")
        return result

    return measure


def test_nvfp4_diverges_a_fifth_less_on_other_text(divergence):
    assert divergence("nvfp4", True) < 0.8 * divergence("nvfp4", False)


@pytest.mark.smollm
@pytest.mark.parametrize("real_model", ["smollm"], indirect=True)
class TestOnSmolLM2:
    @pytest.mark.parametrize("scheme", ["int4", "mxfp4"])
    def test_other_schemes_diverge_less(self, divergence, scheme):
        assert divergence(scheme, True) < divergence(scheme, False)

    @pytest.mark.parametrize(("scheme", "most"), [("nvfp4", 0.3), ("mxfp4", 1.4)])
    def test_it_survives_quantized_activations(self, divergence, scheme, most):
        assert divergence(scheme, True, activations=True) < most


def tokens(seed):
    return torch.randint(5, 384, (2, 64), generator=torch.Generator().manual_seed(seed))


def save_calibrated(name, folder):
    """A small model in which a few channels are large, as in trained ones, and its calibration."""
    family = Family(name)
    family.save(folder / "model")
    model = family.loader.from_pretrained(folder / "model")
    for parameter_name, parameter in model.named_parameters():
        if parameter_name.endswith("layernorm.weight"):
            parameter.data *= torch.where(torch.arange(len(parameter)) % 16 == 0, 4, 0.25)
    model.save_pretrained(folder / "model")
    nc.calibrate(model, [tokens(0)], folder / "calibration.safetensors")
    return folder / "model", folder / "calibration.safetensors"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_calibrated("llama", tmp_path_factory.mktemp("llama"))


@torch.no_grad()
def logits(folder):
    return load(tf.AutoModelForCausalLM, folder)(tokens(1)).logits.float()


@pytest.mark.parametrize("scheme", ["nvfp4", "int4"])
def test_the_output_of_a_small_model_is_nearer(llama, tmp_path, scheme):
    source, calibration = llama
    nc.checkpoint.quantize(source, tmp_path / "plain", to=scheme, quiet=True)
    nc.checkpoint.quantize(source, tmp_path / "fit", to=scheme, calibration=calibration, quiet=True)
    plain, fit = (distance(logits(source), logits(tmp_path / name)) for name in ["plain", "fit"])
    assert fit < 0.85 * plain


@pytest.mark.parametrize("scheme", ["nvfp4", "mxfp4"])
def test_transformers_quantizes_the_activations(llama, tmp_path, scheme):
    source, calibration = llama
    options = {"to": scheme, "calibration": calibration, "quiet": True}
    nc.checkpoint.quantize(source, tmp_path / "w4", **options)
    nc.checkpoint.quantize(source, tmp_path / "w4a4", activations=True, **options)
    config = json.loads((tmp_path / "w4a4" / "config.json").read_text())["quantization_config"]
    assert [
        group["input_activations"]["num_bits"] for group in config["config_groups"].values()
    ] == [4]

    w4, w4a4 = (distance(logits(source), logits(tmp_path / name)) for name in ["w4", "w4a4"])
    # Four-bit inputs add about as much error as the weights do. Unrelated outputs lie 1.4 apart.
    assert 1.1 * w4 < w4a4 < 2.5 * w4
    model = load(tf.AutoModelForCausalLM, tmp_path / "w4a4")
    assert model.generate(tokens(1)[:1], min_new_tokens=3, max_new_tokens=3).shape == (1, 67)


def layers_scaled_by_their_largest_input(quantized, calibration):
    """The layers whose input scale puts that input at the end of nvfp4's range."""
    recorded = nc.load(calibration)
    scales = {
        name.removesuffix(".input_global_scale"): scale.item()
        for name, scale in nc.load(quantized).items()
        if name.endswith(".input_global_scale")
    }
    return [
        layer
        for layer, scale in scales.items()
        if scale * recorded[f"{layer}.input_max"].item() == pytest.approx(6 * 448)
    ]


def test_each_layer_gets_its_own_calibration(llama, tmp_path):
    source, calibration = llama
    options = {"calibration": calibration, "activations": True, "quiet": True}
    nc.checkpoint.quantize(source, tmp_path / "w4a4", to="nvfp4", **options)
    assert len(layers_scaled_by_their_largest_input(tmp_path / "w4a4", calibration)) == DEPTH * 7


# Stored one by one; and stored in stacks that `quantize` splits, under other names and transposed.
@pytest.mark.parametrize("name", ["mixtral", "granitemoe", "llama4_text"])
def test_each_expert_gets_its_own_calibration(tmp_path, name):
    source, calibration = save_calibrated(name, tmp_path)
    options = {"engine": "vllm", "calibration": calibration, "activations": True, "quiet": True}
    nc.checkpoint.quantize(source, tmp_path / "w4a4", to="nvfp4", **options)
    layers = layers_scaled_by_their_largest_input(tmp_path / "w4a4", calibration)
    assert sum(".experts." in layer for layer in layers) == DEPTH * EXPERTS * 3

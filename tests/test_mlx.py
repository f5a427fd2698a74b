"""What `--for mlx` writes, loaded and decoded by mlx-lm."""

import collections
import json
import shutil

import pytest
import torch
import transformers as tf
from mlx_models import TOKENS, load, logits, quantized_layers, tensor, weights
from models import distance
from reading import load_folder
from safetensors.torch import save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

# isort: split
import mlx.core as mx
import mlx_lm

# The least SQNR on normal weights, in decibels: 6 a bit, less what the group's range costs.
SCHEMES = {f"affine{bits}": 6 * bits - 4 for bits in [2, 3, 4, 5, 6, 8]}
SCHEMES |= {"mxfp4": 18, "mxfp8": 30, "nvfp4": 20}

SIZES = {
    "vocab_size": 96,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


def save(folder, config, dtype=torch.bfloat16, **options):
    torch.manual_seed(0)
    tf.AutoModelForCausalLM.from_config(config).to(dtype).save_pretrained(folder, **options)
    return folder


def edit_config(folder, **fields):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def schemes(model):
    layers = quantized_layers(model).items()
    return {name: (layer.mode, layer.bits, layer.group_size) for name, layer in layers}


@torch.no_grad()
def transformers_logits(folder):
    model = tf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model(torch.tensor([TOKENS])).logits[0]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """With rotations that mlx-lm's defaults would get wrong, and weights that make them matter."""
    rope = {"rope_type": "linear", "rope_theta": 50.0, "factor": 2.0}
    config = tf.LlamaConfig(**SIZES, rope_parameters=rope, initializer_range=0.1)
    return save(tmp_path_factory.mktemp("llama"), config)


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    """More than ten experts, which sort otherwise by name than by number, across several shards."""
    experts = {"num_experts": 11, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
    config = tf.Qwen3MoeConfig(**SIZES, **experts)
    return save(tmp_path_factory.mktemp("mixture"), config, max_shard_size="200KB")


@pytest.fixture
def write(command, tmp_path):
    """Runs a verb for mlx, and returns the output."""

    def run(verb, source, *flags):
        command.run(verb, source, tmp_path / "mlx", "--for", "mlx", *flags)
        return tmp_path / "mlx"

    return run


@pytest.fixture
def decode(command, tmp_path):
    def run(folder):
        command.run("dequantize", folder, tmp_path / "decoded", "--to", "f32")
        return tmp_path / "decoded"

    return run


@pytest.mark.parametrize(("scheme", "least_sqnr"), SCHEMES.items())
def test_each_scheme_computes_what_its_decoding_does(write, decode, llama, scheme, least_sqnr):
    quantized = write("quantize", llama, "--to", scheme)
    model, decoded = load(quantized), decode(quantized)
    held, originals = weights(model), load_folder(llama)
    torch.testing.assert_close(held, {k: v.float() for k, v in load_folder(decoded).items()})
    matrices = {name for name, original in originals.items() if original.ndim == 2}
    assert {f"{name}.weight" for name in quantized_layers(model)} == matrices
    for name in matrices:
        assert distance(originals[name].float(), held[name]) < 10 ** (-least_sqnr / 20)
    assert distance(transformers_logits(decoded), logits(model)) < 1e-4


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_the_files_are_like_those_of_mlx_lms_converter(write, tmp_path, dtype):
    source = save(tmp_path / "source", tf.LlamaConfig(**SIZES), dtype)
    ours = write("quantize", source, "--to", "affine3", "--group-size", 32)
    model, config = mlx_lm.utils.quantize_model(*mlx_lm.utils.load_model(source), 32, 3)
    mlx_lm.utils.save_model(tmp_path / "theirs", model)

    def shapes(folder):
        return {name: (each.dtype, each.shape) for name, each in load_folder(folder).items()}

    assert shapes(ours) == shapes(tmp_path / "theirs")
    written = json.loads((ours / "config.json").read_text())
    assert all(written[key] == config[key] for key in ["quantization", "quantization_config"])


def test_experts_are_stacked_in_order_and_schemes_mix(write, mixture):
    flags = ["--layer", "*.down_proj=affine8", "--layer", "lm_head=mxfp8", "--group-size", 32]
    quantized = write("quantize", mixture, "--to", "affine6", *flags, "--keep", "*.1.*.3.up_proj.*")
    model, originals = load(quantized), load_folder(mixture)
    held, loaded = weights(model), schemes(model)
    for layer, projection, bits in [(0, "up_proj", 6), (0, "down_proj", 8), (1, "up_proj", None)]:
        mlp = f"model.layers.{layer}.mlp"
        stack = f"{mlp}.switch_mlp.{projection}"
        expected = torch.stack(
            [originals[f"{mlp}.experts.{i}.{projection}.weight"] for i in range(11)]
        )
        assert loaded.get(stack) == (bits and ("affine", bits, 32))
        assert distance(expected.float(), held[f"{stack}.weight"]) <= (2 / 2**bits if bits else 0)
    assert loaded["lm_head"] == ("mxfp8", 8, 32)

    # Other loaders than this mlx-lm go by the config alone.
    config = json.loads((quantized / "config.json").read_text())["quantization"]
    for name, scheme in loaded.items():
        declared = config.get(name, config)
        assert (declared["mode"], declared["bits"], declared["group_size"]) == scheme


def test_a_stack_has_one_scheme_and_all_its_experts(command, mixture, tmp_path):
    arguments = [tmp_path / "mlx", "--for", "mlx", "--to", "affine4"]
    error = command.error("quantize", mixture, *arguments, "--layer", "*.3.up_proj=affine8")
    assert "join them" in error

    name = "model.layers.0.mlp.experts.10.up_proj.weight"
    tensors, source = load_folder(mixture), tmp_path / "source"
    source.mkdir()
    shutil.copy(mixture / "config.json", source)
    for change, message in [({name: tensors.pop(name).half()}, "differ"), ({}, "missing")]:
        save_file(tensors | change, source / "model.safetensors")
        assert message in command.error("quantize", source, *arguments)
    assert not (tmp_path / "mlx").exists()


def test_the_report_drops_no_expert(command, mixture, tmp_path):
    report = command.json("quantize", mixture, tmp_path / "mlx", "--to", "mxfp4", "--for", "mlx")
    actions = [each["action"] for each in report["tensors"] if ".experts." in each["name"]]
    assert collections.Counter(actions) == {"quantize": 2 * 3, "merge": 2 * 3 * 10}


def test_each_expert_of_a_stack_has_its_own_calibration(write, mixture, tmp_path):
    mlp, calibration = "model.layers.0.mlp", tmp_path / "calibration.safetensors"
    inputs = {"input_mean_square": (torch.arange(128) % 8 == 0).float(), "input_max": torch.ones(1)}
    recorded = {f"{mlp}.experts.10.up_proj.{last}": each for last, each in inputs.items()}
    save_file(recorded, calibration, {"narrowcast_calibration": "1"})
    original = load_folder(mixture)[f"{mlp}.experts.10.up_proj.weight"].float()
    stacks = [
        weights(load(write("quantize", mixture, "--to", "affine3", "--force", *flags)))[
            f"{mlp}.switch_mlp.up_proj.weight"
        ]
        for flags in [[], ["--calibration", calibration]]
    ]
    assert torch.equal(stacks[0][:10], stacks[1][:10])
    plain, calibrated = (distance(original[:, ::8], stack[10, :, ::8]) for stack in stacks)
    assert calibrated < 0.9 * plain


def test_a_stored_copy_of_a_tied_head_loads(write, llama, tmp_path):
    source = shutil.copytree(llama, tmp_path / "source")
    edit_config(source, tie_word_embeddings=True)
    layers = schemes(load(write("quantize", source, "--to", "affine4")))
    assert "model.embed_tokens" in layers
    assert "lm_head" not in layers


def test_a_granite_without_experts(write, tmp_path):
    sizes = SIZES | {"num_local_experts": 0, "shared_intermediate_size": 256, "mamba_n_heads": 8}
    config = tf.GraniteMoeHybridConfig(**sizes, layer_types=["mamba", "attention"])
    source = save(tmp_path / "source", config)
    model = load(write("quantize", source, "--to", "affine8"))
    assert "model.layers.0.mlp.gate_proj" in schemes(model)
    assert distance(transformers_logits(source), logits(model)) < 0.02


@pytest.mark.parametrize("scheme", ["mxfp4", "mxfp8", "int4"])
def test_compressed_tensors_is_repacked_exactly(command, write, decode, mixture, tmp_path, scheme):
    source = tmp_path / "source"
    command.run("quantize", mixture, source, "--to", scheme, "--for", "vllm")
    repacked = write("repack", source)
    model = load(repacked)
    assert "model.layers.0.mlp.switch_mlp.up_proj" in schemes(model)
    config = mlx_lm.utils.load_config(repacked) | {
        "quantization": None,
        "quantization_config": None,
    }
    expected = weights(load(decode(source), model_config=config))
    torch.testing.assert_close(weights(model), expected, rtol=0, atol=0)


def pack(codes, order=range(8)):
    """Eight 4-bit codes along the last axis in each word."""
    shifts = 4 * torch.arange(8)
    return (codes.unflatten(-1, (-1, 8))[..., list(order)] << shifts).sum(-1).int().contiguous()


@pytest.mark.parametrize("method", ["awq", "gptq"])
def test_zero_points_are_repacked(write, llama, tmp_path, method):
    source, layer = shutil.copytree(llama, tmp_path / "source"), "model.layers.1.mlp.down_proj"
    torch.manual_seed(0)
    codes, zeros = torch.randint(16, (256, 128)), torch.randint(1, 16, (4, 128))
    scales = (torch.rand(4, 128) / 50 + 0.01).half()
    config = {"quant_method": method, "bits": 4, "group_size": 64}
    if method == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        parts = {"qweight": pack(codes, order), "qzeros": pack(zeros, order)}
        config |= {"zero_point": True, "version": "gemm"}
    else:
        parts = {"qweight": pack(codes.T).T.contiguous(), "qzeros": pack(zeros - 1)}
        parts |= {"g_idx": torch.arange(256, dtype=torch.int32) // 64}
        config |= {"sym": False, "desc_act": False}
    tensors = {k: v.half() for k, v in load_folder(source).items() if k != f"{layer}.weight"}
    tensors |= {f"{layer}.{last}": part for last, part in (parts | {"scales": scales}).items()}
    save_file(tensors, source / "model.safetensors")
    edit_config(source, quantization_config=config, dtype="float16")

    model = load(write("repack", source))
    assert schemes(model) == {layer: ("affine", 4, 64)}
    # Only the offset is rounded.
    offsets = (-zeros * scales.float()).half()
    steps, offsets = (each.float().repeat_interleave(64, 0) for each in [scales, offsets])
    assert torch.equal(weights(model)[f"{layer}.weight"], (codes * steps + offsets).T)


def test_gpt_oss_is_written_as_mlx_lm_reads_it(write, tmp_path):
    # An expert takes several windows.
    sizes = SIZES | {"intermediate_size": 1120, "head_dim": 32}
    config = tf.GptOssConfig(**sizes, num_local_experts=3, num_experts_per_tok=2)
    source = save(tmp_path / "source", config)
    tensors = load_folder(source)
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, inputs, outputs = tensors.pop(name).shape
        grid = (experts, outputs, inputs // 32)
        tensors[f"{name}_blocks"] = torch.randint(256, (*grid, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(118, 122, grid, dtype=torch.uint8)
        tensors[f"{name}_bias"].normal_()
    save_file(tensors, source / "model.safetensors")
    edit_config(source, quantization_config={"quant_method": "mxfp4"})
    held = weights(load(write("repack", source)))
    torch.testing.assert_close(held, weights(load(source)), rtol=0, atol=0)
    down = "model.layers.0.mlp.experts.down_proj"
    parts = [tensors[f"{down}_{last}"] for last in ["blocks", "scales"]]
    assert torch.equal(held[f"{down}.weight"].mT, convert_moe_packed_tensors(*parts).float())

    encoded = weights(load(write("quantize", source, "--to", "affine8", "--force")))
    assert max(distance(weight, encoded[name]) for name, weight in held.items()) < 0.006


def test_a_tensor_scale_is_not_repacked(command, llama, write, tmp_path):
    source = tmp_path / "source"
    command.run("quantize", llama, source, "--to", "nvfp4")
    assert "quantize" in command.error("repack", source, tmp_path / "mlx", "--for", "mlx")
    assert ("nvfp4", 4, 16) in schemes(load(write("quantize", source, "--to", "nvfp4"))).values()


def test_what_mlx_lm_would_not_open_is_refused(command, llama, tmp_path):
    source = shutil.copytree(llama, tmp_path / "source")
    flags = ["--for", "mlx", "--to", "affine4"]
    file = source / "model.safetensors"
    assert "folder" in command.error("quantize", file, tmp_path / "lone.safetensors", *flags)
    command.run("cast", llama, source, "--to", "e4m3fn", "--force")
    assert "bfloat16 first" in command.error("quantize", source, tmp_path / "mlx", *flags)
    file.rename(source / "weights.safetensors")
    assert "model*.safetensors" in command.error("quantize", source, tmp_path / "mlx", *flags)
    edit_config(source, model_type="bert")
    assert "bert" in command.error("quantize", source, tmp_path / "mlx", *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.parametrize(
    "real_model", [pytest.param("smollm", marks=pytest.mark.smollm)], indirect=True
)
@pytest.mark.parametrize(
    ("scheme", "mode"), [("affine4", "affine"), ("mxfp4", "mxfp4"), ("nvfp4", "nvfp4")]
)
def test_a_real_model_answers_and_lies_closer_than_mlxs_own(write, real_model, scheme, mode):
    model, tokenizer = mlx_lm.load(write("quantize", real_model.folder, "--to", scheme))
    assert "Paris" in mlx_lm.generate(model, tokenizer, "The capital of France is", max_tokens=4)

    originals = mx.load(str(real_model.folder / "model.safetensors"))
    signal = ours = theirs = 0
    for name, layer in quantized_layers(model).items():
        original = originals[f"{name}.weight"]

        def noise(codes, *scales, original=original):
            widened = [each.astype(mx.float32) if mode == "affine" else each for each in scales]
            decoded = mx.dequantize(codes, *widened, mode=mode, dtype=mx.float32)
            return (tensor(decoded) - tensor(original)).double().square().sum()

        signal += tensor(original).double().square().sum()
        ours += noise(*(layer[part] for part in ["weight", "scales", "biases"] if part in layer))
        theirs += noise(*mx.quantize(original, mode=mode))
    ours, theirs = (10 * (signal / noise).log10().item() for noise in [ours, theirs])
    print(f"{scheme}: {ours:.2f} dB, and MLX's own {theirs:.2f} dB")
    assert ours > theirs + 0.1

"""What `--for comfyui` writes, held against comfy-kitchen, with which ComfyUI decodes it.

ComfyUI itself is on no package registry. The names here are those of its models.
"""

import json

import pytest
import torch
from comfy_kitchen.tensor import QuantizedTensor, get_layout_class
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from safetensors import safe_open
from safetensors.torch import load_file, save_file

FORMATS = {"fp8-tensor": "float8_e4m3fn", "mxfp8": "mxfp8", "nvfp4": "nvfp4"}

# For each family: the layers that are quantized, and the other tensors.
FAMILIES = {
    "Flux": (
        "double_blocks.0.img_attn.qkv double_blocks.0.txt_mlp.2 single_blocks.11.linear2",
        """double_blocks.0.img_attn.norm.key_norm.scale double_blocks.0.img_mod.lin.weight
        single_blocks.11.modulation.lin.weight img_in.weight final_layer.linear.weight
        time_in.in_layer.weight distilled_guidance_layer.layers.0.in_layer.weight""",
    ),
    "HunyuanVideo": (
        "double_blocks.0.img_attn_qkv double_blocks.0.img_mlp.fc1 single_blocks.0.linear1",
        """txt_in.individual_token_refiner.blocks.0.norm1.weight final_layer.linear.weight
        txt_in.individual_token_refiner.blocks.0.mlp.fc1.weight
        double_blocks.0.txt_mod.linear.weight""",
    ),
    "Ideogram 4": (
        "layers.0.attention.o layers.0.feed_forward.w1",
        """embed_image_indicator.weight llm_cond_proj.weight layers.0.adaln_modulation.weight
        final_layer.linear.weight""",
    ),
    "Krea 2": (
        "blocks.0.attn.gate blocks.0.mlp.down",
        """txtfusion.projector.weight txtfusion.refiner_blocks.0.mlp.up.weight first.weight
        last.linear.weight""",
    ),
    "Wan": (
        "blocks.0.self_attn.q blocks.0.cross_attn.k_img blocks.0.ffn.0 vace_blocks.0.ffn.2",
        """head.modulation head.head.weight blocks.0.modulation text_embedding.0.weight
        time_projection.1.weight face_adapter.fuser_blocks.0.linear2.weight""",
    ),
    "Qwen-Image": (
        "transformer_blocks.0.attn.to_out.0 transformer_blocks.0.img_mlp.net.2",
        """txt_norm.weight img_in.weight proj_out.weight norm_out.linear.weight
        transformer_blocks.0.img_mod.1.weight""",
    ),
    "SD3": (
        "joint_blocks.0.context_block.attn.qkv joint_blocks.0.x_block.mlp.fc1",
        """joint_blocks.0.x_block.adaLN_modulation.1.weight context_embedder.weight
        final_layer.linear.weight y_embedder.mlp.0.weight""",
    ),
    "SDXL": (
        """input_blocks.4.1.transformer_blocks.0.attn1.to_q
        middle_block.1.transformer_blocks.9.ff.net.0.proj
        output_blocks.0.1.transformer_blocks.1.attn2.to_k""",
        """input_blocks.0.0.weight out.2.weight input_blocks.4.0.emb_layers.1.weight
        input_blocks.4.1.proj_in.weight label_emb.0.0.weight""",
    ),
    "LTX": (
        "transformer_blocks.0.attn1.to_k transformer_blocks.1.audio_ff.net.2",
        """adaln_single.emb.timestep_embedder.linear_1.bias patchify_proj.weight proj_out.weight
        transformer_blocks.0.scale_shift_table transformer_blocks.0.attn1.to_gate_logits.weight
        video_embeddings_connector.transformer_1d_blocks.0.attn1.to_q.weight""",
    ),
    "Z-Image": (
        "layers.0.attention.qkv layers.0.feed_forward.w2",
        """cap_embedder.1.weight noise_refiner.0.attention.k_norm.weight x_embedder.weight
        layers.0.adaLN_modulation.0.weight noise_refiner.0.attention.qkv.weight
        final_layer.linear.weight""",
    ),
}


def weight(*shape):
    """Its rows and blocks differ in size, so that a scale in the wrong place shows."""
    generator = torch.Generator().manual_seed(sum(shape))
    sizes = 2 ** torch.randint(-7, -2, (shape[0], -(-shape[1] // 16)), generator=generator).float()
    sizes = sizes.repeat_interleave(16, 1)[:, : shape[1]]
    return (torch.randn(shape, generator=generator) * sizes).bfloat16()


def model(family, prefix=""):
    layers, others = (names.split() for names in FAMILIES[family])
    names = [f"{layer}.weight" for layer in layers] + others
    return {prefix + name: weight(32, 64) for name in names}


def formats(tensors):
    """The `comfy_quant` of each quantized layer."""
    return {
        name.removesuffix(".comfy_quant"): json.loads(tensor.numpy().tobytes())
        for name, tensor in tensors.items()
        if name.endswith(".comfy_quant")
    }


def layer_weight(tensors, layer, shape):
    """The weight that ComfyUI's linear layer makes of the tensors."""
    scale = tensors[f"{layer}.weight_scale"]
    match formats(tensors)[layer]["format"]:
        case "float8_e4m3fn":
            layout, scales = "TensorCoreFP8Layout", {"scale": scale}
        case "mxfp8":
            layout, scales = "TensorCoreMXFP8Layout", {"scale": scale.view(torch.float8_e8m0fnu)}
        case "nvfp4":
            layout = "TensorCoreNVFP4Layout"
            scales = {"scale": tensors[f"{layer}.weight_scale_2"], "block_scale": scale}
    params = get_layout_class(layout).Params(**scales, orig_dtype=torch.float32, orig_shape=shape)
    return QuantizedTensor(tensors[f"{layer}.weight"], layout, params), layout


def sqnr(original, decoded):
    return 20 * (original.float().norm() / (original.float() - decoded).norm()).log10().item()


@pytest.fixture
def quantize(command, tmp_path):
    def run(tensors, scheme, *flags):
        source, target = tmp_path / "source.safetensors", tmp_path / f"{scheme}.safetensors"
        save_file(tensors, source)
        command.run("quantize", source, target, "--to", scheme, "--for", "comfyui", *flags)
        return target

    return run


@pytest.fixture
def decoded(command):
    def run(path):
        target = path.with_name(f"decoded-{path.name}")
        command.run("dequantize", path, target, "--to", "f32")
        return load_file(target)

    return run


@pytest.mark.parametrize(
    ("scheme", "least_sqnr"), [("fp8-tensor", 30), ("mxfp8", 30), ("nvfp4", 20)]
)
def test_comfy_kitchen_decodes_our_values(quantize, decoded, scheme, least_sqnr):
    # One whole tile of scales; padding in either direction; and several windows each way.
    shapes = [(128, 128), (32, 128), (128, 32), (160, 96), (288, 2208), (2080, 96)]
    layers = {f"blocks.{i + 1}.ffn.0": weight(*shape) for i, shape in enumerate(shapes)}
    target = quantize(model("Wan") | {f"{k}.weight": v for k, v in layers.items()}, scheme)
    tensors, ours = load_file(target), decoded(target)
    for layer, original in layers.items():
        assert formats(tensors)[layer]["format"] == FORMATS[scheme]
        loaded, layout = layer_weight(tensors, layer, original.shape)
        values = loaded.dequantize()
        torch.testing.assert_close(values, ours[f"{layer}.weight"], rtol=2e-7, atol=0)
        assert sqnr(original, values) > least_sqnr

        theirs = QuantizedTensor.from_float(original.float(), layout)
        assert sqnr(original, values) > sqnr(original, theirs.dequantize()) - 0.01
        for name, expected in theirs.state_dict(f"{layer}.weight").items():
            # ComfyUI views the scales of MXFP8 as E8M0, a type that older readers lack.
            dtype = torch.uint8 if expected.dtype == torch.float8_e8m0fnu else expected.dtype
            assert (tensors[name].shape, tensors[name].dtype) == (expected.shape, dtype), name


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prefix", ["", "model.diffusion_model."])
def test_only_the_diffusion_models_blocks_are_quantized(quantize, family, prefix):
    source = model(family, prefix)
    if prefix:
        beside = ["text_encoders.t5xxl.encoder.block.0.layer.0.SelfAttention.q", "vae.blocks.0.fc1"]
        source |= {f"{layer}.weight": weight(32, 64) for layer in beside}
    tensors = load_file(quantize(source, "nvfp4"))
    layers = {prefix + layer for layer in FAMILIES[family][0].split()}
    assert formats(tensors) == {layer: {"format": "nvfp4"} for layer in layers}
    for name in source.keys() - {f"{layer}.weight" for layer in layers}:
        assert torch.equal(tensors[name], source[name])


@pytest.mark.parametrize(("family", "block"), [("LTX", ""), ("SDXL", "input_blocks.4.1.")])
def test_the_weight_by_which_comfyui_finds_a_width_keeps_its_shape(quantize, family, block):
    name = f"{block}transformer_blocks.0.attn2.to_k.weight"
    tensors = load_file(quantize(model(family) | {name: weight(32, 64)}, "nvfp4"))
    assert torch.equal(tensors[name], weight(32, 64))


@pytest.mark.parametrize("scheme", ["mxfp8", "nvfp4"])
def test_a_weight_that_would_need_padding_is_left_alone(quantize, scheme):
    odd = {"blocks.1.ffn.0.weight": weight(40, 64), "blocks.2.ffn.0.weight": weight(64, 40)}
    tensors = load_file(quantize(model("Wan") | odd, scheme))
    assert all(torch.equal(tensors[name], original) for name, original in odd.items())


def test_schemes_mix_and_fp8_leaves_activations_alone(quantize):
    flags = ["--layer", "*.ffn.*=fp8-tensor", "--layer", "vace*=mxfp8", "--keep", "*k_img*"]
    assert formats(load_file(quantize(model("Wan"), "nvfp4", *flags))) == {
        "blocks.0.self_attn.q": {"format": "nvfp4"},
        "blocks.0.ffn.0": {"format": "float8_e4m3fn", "full_precision_matrix_mult": True},
        "vace_blocks.0.ffn.2": {"format": "mxfp8"},
    }


def test_fp8_activations_are_asked_for(quantize):
    layers = formats(load_file(quantize(model("Wan"), "fp8-tensor", "--activations")))
    assert layers["blocks.0.ffn.0"] == {"format": "float8_e4m3fn"}


@pytest.mark.parametrize("algorithm", ["NVFP4", "FP8"])
def test_modelopts_codes_and_scales_are_repacked(command, tmp_path, algorithm):
    layer, original = "blocks.1.ffn.0", weight(160, 8288)
    if algorithm == "NVFP4":
        codes, scales, tensor_scale = NVFP4QTensor.quantize(original, 16)
        parts = {"weight_scale": scales, "weight_scale_2": tensor_scale}
        expected = codes.dequantize(
            torch.float32, scale=scales, double_scale=tensor_scale, block_sizes={-1: 16}
        )
        parts |= {"weight": codes._quantized_data}
    else:
        codes = (original * 100).to(torch.float8_e4m3fn)
        parts = {"weight": codes, "weight_scale": torch.tensor(0.01)}
        expected = codes.float() * parts["weight_scale"]
    parts |= {"input_scale": torch.tensor(0.37)}

    source, target = tmp_path / "source", tmp_path / "target.safetensors"
    source.mkdir()
    tensors = model("Wan") | {f"{layer}.{last}": part for last, part in parts.items()}
    save_file(tensors, source / "model.safetensors")
    config = {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": algorithm}}
    (source / "hf_quant_config.json").write_text(json.dumps(config))
    notes = command.json("repack", source, target, "--for", "comfyui")["notes"]

    repacked = load_file(target)
    loaded, _ = layer_weight(repacked, layer, original.shape)
    torch.testing.assert_close(loaded.dequantize(), expected, rtol=2e-7, atol=0)
    if algorithm == "NVFP4":
        assert torch.equal(repacked[f"{layer}.input_scale"], parts["input_scale"])
    else:
        assert formats(repacked)[layer]["full_precision_matrix_mult"]
        assert any("input_scale" in note for note in notes)


def test_shards_become_one_file_with_their_metadata(command, tmp_path):
    source, target = tmp_path / "transformer", tmp_path / "ltx.safetensors"
    source.mkdir()
    tensors, metadata, files = model("LTX"), {"config": '{"transformer": {}}'}, {}
    for shard in range(2):
        file = f"diffusion_pytorch_model-0000{shard + 1}-of-00002.safetensors"
        part = dict(list(tensors.items())[shard::2])
        save_file(part, source / file, metadata)
        files |= dict.fromkeys(part, file)
    index = json.dumps({"metadata": {}, "weight_map": files})
    (source / "diffusion_pytorch_model.safetensors.index.json").write_text(index)
    (source / "config.json").write_text('{"_diffusers_version": "0.35.0"}')
    command.run("quantize", source, target, "--to", "mxfp8", "--for", "comfyui")
    with safe_open(target, "pt") as file:
        assert file.metadata()["config"] == metadata["config"]
        assert set(file.keys()) > tensors.keys()


@pytest.mark.parametrize(
    "names",
    [
        # ComfyUI renames diffusers' Flux and Z-Image as it loads them, and drops the scales.
        "x_embedder.weight proj_out.weight transformer_blocks.0.attn.to_q.weight",
        "cap_embedder.1.weight final_layer.linear.weight layers.0.attention.to_q.weight",
        # A ControlNet, and a language model.
        "input_blocks.0.0.weight input_blocks.4.1.transformer_blocks.0.attn1.to_q.weight",
        "model.embed_tokens.weight model.layers.0.self_attn.q_proj.weight",
    ],
)
def test_another_model_is_refused(command, tmp_path, names):
    source, target = tmp_path / "source.safetensors", tmp_path / "target.safetensors"
    save_file({name: weight(32, 64) for name in names.split()}, source)
    error = command.error("quantize", source, target, "--to", "nvfp4", "--for", "comfyui")
    assert "Qwen-Image" in error
    assert not target.exists()

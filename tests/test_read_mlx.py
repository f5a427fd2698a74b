"""MLX's layout, as mlx-lm writes and decodes it."""

import json

import mlx.core as mx
import numpy as np
import pytest
import torch
from mlx.utils import tree_flatten
from mlx_lm.models import qwen3_moe
from mlx_lm.utils import quantize_model, save_config, save_model
from reading import assert_equal

AFFINE = [("affine", bits, 64) for bits in (1, 2, 3, 4, 5, 6, 8)]
MODES = [
    *AFFINE,
    ("affine", 3, 32),
    ("affine", 4, 128),
    ("mxfp4", 4, 32),
    ("mxfp8", 8, 32),
    ("nvfp4", 4, 16),
]


def decode_in_mlx(weight, scales, biases=None, **settings):
    # Otherwise it computes in the type of the scales.
    if biases is not None:
        scales, biases = scales.astype(mx.float32), biases.astype(mx.float32)
    return torch.from_numpy(
        np.array(mx.dequantize(weight, scales, biases, dtype=mx.float32, **settings))
    )


@pytest.mark.parametrize(("mode", "bits", "group_size"), MODES)
def test_every_mode(decode, mode, bits, group_size):
    mx.random.seed(0)
    settings = {"mode": mode, "bits": bits, "group_size": group_size}
    tensors, expected = {}, {}
    for name, shape, dtype in [
        ("linear", (300, 640), mx.bfloat16),
        ("long", (2, 140_032), mx.float16),
        ("experts", (3, 10, 128), mx.float16),
    ]:
        parts = mx.quantize(mx.random.normal(shape).astype(dtype), **settings)
        tensors |= {
            f"{name}.{end}": x
            for end, x in zip(["weight", "scales", "biases"], parts, strict=False)
        }
        expected[f"{name}.weight"] = decode_in_mlx(*parts, **settings)
    decode.source.mkdir()
    mx.save_safetensors(str(decode.source / "model.safetensors"), tensors)
    (decode.source / "config.json").write_text(json.dumps({"quantization": settings}))
    assert_equal(decode.folder(decode.source), expected)


def overrides(path, _):
    """The first two have the same shapes as the default of 4 bits in groups of 64."""
    return {
        "q_proj": {"bits": 8, "group_size": 32},
        "k_proj": {"bits": 2, "group_size": 128},
        "v_proj": {"bits": 4, "group_size": 32, "mode": "mxfp4"},
        "o_proj": False,
    }.get(path.split(".")[-1], True)


@pytest.mark.parametrize(
    "options",
    [{"quant_predicate": overrides}, {"mode": "mxfp8"}, {"mode": "nvfp4", "global_scale": True}],
    ids=["overrides", "mxfp8", "global-scales"],
)
def test_a_mixture_of_experts_that_mlx_lm_saved(decode, options):
    mx.random.seed(0)
    config = {
        "model_type": "qwen3_moe",
        "vocab_size": 96,
        "hidden_size": 128,
        "intermediate_size": 128,
        "moe_intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 64,
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "decoder_sparse_step": 1,
        "mlp_only_layers": [],
        "norm_topk_prob": True,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e4,
        "max_position_embeddings": 64,
        "tie_word_embeddings": False,
    }
    model = qwen3_moe.Model(qwen3_moe.ModelArgs.from_dict(config))
    model.set_dtype(mx.float16)
    model, config = quantize_model(model, config, None, None, **options)

    expected = {name: torch.from_numpy(np.array(x)) for name, x in tree_flatten(model.parameters())}
    for name, layer in model.named_modules():
        if "scales" not in layer:
            continue
        settings = {key: getattr(layer, key) for key in ("mode", "bits", "group_size")}
        if "global_scale" in layer:
            experts = zip(layer.weight, layer.scales, layer.global_scale, strict=True)
            weight = torch.stack(
                [decode_in_mlx(w, s, global_scale=g, **settings) for w, s, g in experts]
            )
        else:
            weight = decode_in_mlx(layer.weight, layer.scales, layer.get("biases"), **settings)
        expected = {key: x for key, x in expected.items() if not key.startswith(f"{name}.")}
        expected[f"{name}.weight"] = weight
    assert expected["model.embed_tokens.weight"].dtype == torch.float32

    save_model(decode.source, model)
    save_config(config, decode.source / "config.json")
    # MLX multiplies by a global scale in another order.
    tolerance = 3e-7 if "global_scale" in options else 0
    torch.testing.assert_close(decode.folder(decode.source), expected, rtol=tolerance, atol=0)

"""A mixture of experts gets the tensors and config that llm-compressor gives it (`.ci/vllm`)."""

import json

import pytest
import torch
from safetensors.torch import load_file

pytest.importorskip("llmcompressor", reason="`.ci/vllm` has it")

from compressed_tensors.quantization import QuantizationConfig
from llmcompressor import oneshot
from llmcompressor.modifiers.quantization import QuantizationModifier
from tiny_models import Family


def read(folder):
    config = json.loads((folder / "config.json").read_text())["quantization_config"]
    return load_file(folder / "model.safetensors"), QuantizationConfig.model_validate(config)


@pytest.mark.parametrize(
    ("family", "stacked", "scheme", "preset"),
    [
        ("qwen3_moe", False, "nvfp4", "NVFP4A16"),
        ("qwen3_moe", True, "nvfp4", "NVFP4A16"),
        ("llama4_text", False, "nvfp4", "NVFP4A16"),
        ("qwen3_moe", True, "mxfp4", "MXFP4A16"),
        ("qwen3_moe", True, "fp8-block", "FP8_BLOCK"),
        ("qwen3_moe", True, "int4", "W4A16"),
    ],
)
def test_the_same_tensors_and_config(command, tmp_path, family, stacked, scheme, preset):
    source = tmp_path / "source"
    Family(family).save(source, stacked)
    command.run("quantize", source, tmp_path / "ours", "--for", "vllm", "--to", scheme)
    ignore = ["lm_head", r"re:.*\.(gate|router)$"]
    recipe = QuantizationModifier(targets="Linear", scheme=preset, ignore=ignore)
    model = oneshot(model=Family(family).loader.from_pretrained(source), recipe=recipe)
    model.save_pretrained(tmp_path / "theirs")

    ours, our_config = read(tmp_path / "ours")
    theirs, their_config = read(tmp_path / "theirs")
    assert {name: (each.dtype, each.shape) for name, each in ours.items()} == {
        name: (each.dtype, each.shape) for name, each in theirs.items()
    }
    for name in [name for name in theirs if name.endswith("global_scale")]:
        # llm-compressor divides in bfloat16.
        torch.testing.assert_close(ours[name], theirs[name], rtol=2**-7, atol=0)

    assert set(our_config.ignore) == set(their_config.ignore)
    assert our_config.format == their_config.format
    assert our_config.quantization_status == their_config.quantization_status
    # These say how scales were found, and the type of zero points that are not stored.
    unused = {kind: {"observer", "zp_dtype"} for kind in ["weights", "input_activations"]}
    our_groups, their_groups = (
        [group.model_dump(exclude=unused) for group in config.config_groups.values()]
        for config in (our_config, their_config)
    )
    assert our_groups == their_groups

    # Each expert is in its place: the two roundings lie far closer than unrelated matrices.
    command.run("compare", tmp_path / "theirs", tmp_path / "ours", "--min-sqnr", 14)

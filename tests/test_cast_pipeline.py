"""`cast` of a diffusers pipeline, which diffusers must load."""

import pytest
import torch
from diffusers import DDIMScheduler, LDMPipeline, UNet2DModel, VQModel


@pytest.fixture
def pipeline(tmp_path):
    torch.manual_seed(0)
    blocks = {"block_out_channels": [8], "norm_num_groups": 4}
    unet = UNet2DModel(
        sample_size=8, down_block_types=["DownBlock2D"], up_block_types=["UpBlock2D"], **blocks
    )
    pipeline = LDMPipeline(vqvae=VQModel(**blocks), unet=unet, scheduler=DDIMScheduler())
    pipeline.save_pretrained(tmp_path / "in", max_shard_size="20KB")
    return pipeline


def test_each_component_is_cast(command, pipeline, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    assert len(list(source.glob("*/*.index.json"))) == 2
    (source / "all-in-one.safetensors").write_bytes(b"")
    flags = "--to", "bf16", "--keep", "vqvae/*", "--keep", "conv_in.*"
    report = command.json("cast", source, output, *flags)
    assert "other weights are left behind: all-in-one.safetensors" in report["notes"]
    assert not any("--keep" in note for note in report["notes"])

    loaded = LDMPipeline.from_pretrained(output)
    for component in "unet", "vqvae":
        result = getattr(loaded, component).state_dict()
        for name, original in getattr(pipeline, component).state_dict().items():
            is_kept = component == "vqvae" or name.startswith("conv_in.")
            assert torch.equal(
                result[name].float(), original if is_kept else original.bfloat16().float()
            )

    assert "already exists" in command.error("cast", source, output, *flags)
    command.run("cast", source, output, *flags, "--force")
    assert "the input" in command.error("cast", source, source, *flags, "--force")


def test_a_component_without_safetensors_stops_it(command, pipeline, tmp_path):
    pipeline.save_pretrained(tmp_path / "old", safe_serialization=False)
    error = command.error("cast", tmp_path / "old", tmp_path / "out", "--to", "bf16")
    assert "diffusion_pytorch_model.bin" in error
    assert not (tmp_path / "out").exists()

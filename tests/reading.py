"""What the tests of the layouts that are read share."""

import json
import shutil

import torch
from safetensors.torch import load_file, save_file

FP8 = torch.float8_e4m3fn


def random_bytes(*shape, low=0, high=256):
    return torch.randint(low, high, shape, dtype=torch.uint8)


def random_fp8(*shape):
    return (torch.randn(shape) * 50).to(FP8)


def random_scales(*shape, dtype=torch.float32):
    return (torch.rand(shape) + 0.1).to(dtype)


def assert_equal(decoded, expected):
    torch.testing.assert_close(decoded, expected, rtol=0, atol=0)


def load_folder(folder):
    shards = map(load_file, folder.glob("*.safetensors"))
    return {name: tensor for shard in shards for name, tensor in shard.items()}


class Decoder:
    """Gives what `dequantize` makes of a checkpoint, in float32."""

    def __init__(self, command, folder):
        torch.manual_seed(0)
        self.command = command
        self.source = folder / "in"
        self.output = folder / "out"

    def __call__(self, tensors, config, side_file=None, **model_config):
        """Writes each tensor to a shard of its own."""
        shutil.rmtree(self.source, ignore_errors=True)
        self.source.mkdir()
        weight_map = {name: f"{index}.safetensors" for index, name in enumerate(tensors)}
        for name, shard in weight_map.items():
            save_file({name: tensors[name].contiguous()}, self.source / shard)
        index = json.dumps({"weight_map": weight_map})
        (self.source / "model.safetensors.index.json").write_text(index)
        model_config["dtype"] = "float32"
        inside = {} if side_file else {"quantization_config": config}
        (self.source / "config.json").write_text(json.dumps(inside | model_config))
        if side_file:
            (self.source / side_file).write_text(json.dumps(config))

        decoded = self.folder(self.source)
        assert json.loads((self.output / "config.json").read_text()) == model_config
        return decoded

    def folder(self, source):
        self.command.run("dequantize", source, self.output, "--to", "float32", "--force")
        assert self.command.json("compare", source, self.output)["max_error"] == 0
        assert self.command.json("inspect", self.output)["layout"] == "plain"
        for file in self.output.glob("*.json"):
            assert "quant" not in file.name + file.read_text()
        return load_folder(self.output)

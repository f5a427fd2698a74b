"""`nc.calibrate` records what each layer is given, under the name that its checkpoint has."""

import collections

import numpy as np
import pytest
import safetensors
import torch
import transformers as tf
from tiny_models import EXPERTS, Family
from torch import nn

import narrowcast as nc


@pytest.fixture
def calibrated(tmp_path):
    """Calibrates, and gives each layer's mean squares and largest input."""

    def calibrate(model, batches):
        path = tmp_path / "calibration.safetensors"
        nc.calibrate(model, batches, path)
        with safetensors.safe_open(path, "pt") as file:
            assert file.metadata() == {"narrowcast_calibration": "1"}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        assert {tensor.dtype for tensor in tensors.values()} == {torch.float32}
        layers = {name.rpartition(".")[0] for name in tensors}
        assert len(tensors) == 2 * len(layers)
        return {
            layer: (tensors[f"{layer}.input_mean_square"], tensors[f"{layer}.input_max"])
            for layer in layers
        }

    return calibrate


def statistics(rows):
    return rows.double().square().mean(0).float(), rows.abs().max().float().reshape(1)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-12)


def tiny(name, folder, **options):
    family = Family(name)
    family.save(folder)
    return family.loader.from_pretrained(folder, dtype=torch.float32, **options)


def tokens(*shape):
    return torch.randint(5, 100, shape, generator=torch.Generator().manual_seed(sum(shape)))


def test_the_statistics_of_a_plain_model(calibrated):
    model = nn.Sequential(nn.Linear(2, 1, bias=False), nn.Dropout(0.9), nn.Linear(1, 1))
    model[0].weight.data = torch.tensor([[1.0, 1.0]])
    batches = [torch.tensor([[[1.0, -6.0], [3.0, 0.0]]]), {"input": torch.tensor([5.0, 3.0])}]
    actual = calibrated(model, iter([*batches, torch.empty(0, 2)]))
    assert {name: [part.tolist() for part in parts] for name, parts in actual.items()} == {
        "0": [[np.float32(35 / 3), 15], [6]],
        "2": [[np.float32((25 + 9 + 64) / 3)], [8]],
    }


def test_sums_are_wider_than_the_model(calibrated):
    """The first square is beyond float16, and a sum in float32 would lose all the others."""
    model = nn.Sequential(nn.Linear(1, 1)).half()
    batches = [torch.tensor([[value]]).half() for value in [4096] + 1023 * [1]]
    assert calibrated(model, batches)["0"][0].item() == np.float32((2**24 + 1023) / 1024)


def test_shared_weights_pool_their_inputs_and_an_idle_layer_is_left_out(calibrated):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b, self.idle = (nn.Linear(1, 1) for _ in range(3))
            self.b.weight = self.a.weight
            self.alias = self.a

        def forward(self, x):
            return self.a(x) + self.b(input=3 * x)

    pooled = statistics(torch.tensor([[1.0], [3.0]]))
    assert_close(calibrated(Model(), [torch.ones(1)]), dict.fromkeys(["a", "b", "alias"], pooled))


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_torchs_own_transformer_with_padding(calibrated):
    """Its fast path drops the padding, and gives the layers nested tensors."""
    torch.manual_seed(0)
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1)
    x, is_padding = torch.randn(2, 3, 8), torch.tensor([[False] * 3, [False, True, True]])
    padded = calibrated(model, [{"src": x, "src_key_padding_mask": is_padding}])
    assert_close(padded, calibrated(model, [x[:1], x[1:, :1]]))


@pytest.mark.parametrize("compile_it", [torch.compile, nn.Module.compile])
def test_a_compiled_model(calibrated, compile_it):
    model, x = nn.Sequential(nn.Linear(2, 2)).eval(), torch.tensor([[1.0, 2.0]])
    model = compile_it(model, backend="eager") or model
    with torch.no_grad():
        model(x)
    assert_close(calibrated(model, [x]), {"0": statistics(x)})


@pytest.mark.parametrize(
    ("batches", "kind", "cause"),
    [
        ([], ValueError, "no batches"),
        ([torch.empty(0, 2)], ValueError, "no linear layer"),
        ([torch.ones(2), torch.tensor([1, torch.nan])], ValueError, "batch 1, an input of '0.w"),
        ([torch.tensor([1, -torch.inf])], ValueError, "infinite"),
        ([torch.tensor([1, 1e20])], ValueError, "beyond"),
        ({"input": torch.ones(2)}, TypeError, "one is a str"),
        ([[torch.ones(2)]], TypeError, "one is a list"),
        ([torch.ones(3)], RuntimeError, "shapes"),
    ],
)
def test_a_failure_writes_nothing_and_leaves_the_model_as_it_was(tmp_path, batches, kind, cause):
    model = nn.Sequential(nn.Linear(2, 2), nn.Dropout().eval())
    with pytest.raises(kind, match=cause):
        nc.calibrate(model, batches, tmp_path / "calibration.safetensors")
    assert not list(tmp_path.iterdir())
    assert [module.training for module in model.modules()] == [True, True, False]
    assert not any(module._forward_pre_hooks for module in model.modules())
    assert torch.is_grad_enabled()


def test_bad_arguments_fail_before_the_model_runs(tmp_path):
    model, batches = nn.Linear(2, 2), iter([torch.ones(2)])
    with pytest.raises(TypeError, match="Module"):
        nc.calibrate("a/model", batches, tmp_path / "calibration.safetensors")
    with pytest.raises(TypeError, match="PathLike"):
        nc.calibrate(model, batches, None)
    with pytest.raises(IsADirectoryError):
        nc.calibrate(model, batches, tmp_path)
    assert len(list(batches)) == 1


# Renamed, split and tied on load; with Conv1D layers; and with experts stacked on load.
@pytest.mark.parametrize("name", ["gemma3", "nomic_bert", "gpt2", "mixtral", "nemotron_h"])
def test_the_names_are_the_checkpoints(calibrated, tmp_path, name):
    recorded = calibrated(tiny(name, tmp_path / "model"), [tokens(2, 64)])
    stored = nc.load(tmp_path / "model")
    for layer, (mean_square, _) in recorded.items():
        assert stored[f"{layer}.weight"].shape[name != "gpt2"] == len(mean_square)
    matrices = {
        each.removesuffix(".weight")
        for each, tensor in stored.items()
        if tensor.ndim == 2 and (".layers." in each or ".h." in each) and "vision" not in each
    }
    assert matrices
    assert all(router.endswith(".gate") for router in matrices - recorded.keys())


@pytest.mark.parametrize("name", ["opt", "qwen2_moe", "llama4_text"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_does_not_count(calibrated, tmp_path, name, side):
    model, rows = tiny(name, tmp_path / "model"), [tokens(24), tokens(7)]
    ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side=side)
    padded = tf.BatchEncoding({"input_ids": ids, "attention_mask": (ids != 0).long()})
    assert_close(calibrated(model, [padded]), calibrated(model, [row[None] for row in rows]))


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_an_encoder_and_a_decoder_have_their_own_padding(calibrated, tmp_path, name):
    model = tiny(name, tmp_path / "model")
    sides = {"": [tokens(9), tokens(3)], "decoder_": [tokens(5), tokens(9)]}
    padded = {}
    for prefix, rows in sides.items():
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        padded |= {f"{prefix}input_ids": ids, f"{prefix}attention_mask": ids != 0}
    apart = [{f"{side}input_ids": rows[i][None] for side, rows in sides.items()} for i in range(2)]
    assert_close(calibrated(model, [padded]), calibrated(model, apart))


class Products(torch.overrides.TorchFunctionMode):
    """Keeps the input of every product with a matrix, by the matrix's address."""

    def __init__(self):
        super().__init__()
        self.inputs = collections.defaultdict(list)

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function.__name__ in ("linear", "matmul"):
            self.inputs[arguments[1].data_ptr()].append(arguments[0])
        elif function.__name__ == "bmm":
            for rows, matrix in zip(*arguments, strict=True):
                self.inputs[matrix.data_ptr()].append(rows[rows.any(1)])
        return function(*arguments, **keywords or {})


GATED = {"gate_proj": "gate_up_proj", "up_proj": "gate_up_proj", "down_proj": "down_proj"}


@pytest.mark.parametrize(
    ("name", "stored", "stacks"),
    [
        (
            "mixtral",
            "block_sparse_moe",
            {"w1": "gate_up_proj", "w3": "gate_up_proj", "w2": "down_proj"},
        ),
        ("qwen3_moe", "mlp", GATED),
        ("gpt_oss", "mlp", GATED),
        ("llama4_text", "feed_forward", GATED),
        ("granitemoe", "block_sparse_moe", GATED),
        ("nemotron_h", "mixer", {"up_proj": "up_proj", "down_proj": "down_proj"}),
    ],
)
def test_each_expert_has_the_inputs_of_its_own_products(calibrated, tmp_path, name, stored, stacks):
    model, ids = tiny(name, tmp_path / "model"), tokens(1, 2)
    for parameter_name, parameter in model.named_parameters():
        if parameter_name.endswith("proj_bias"):
            nn.init.normal_(parameter)
    actual = {
        layer.partition("layers.")[2]: parts
        for layer, parts in calibrated(model, [ids]).items()
        if ".experts." in layer
    }

    if name != "llama4_text":
        model.set_experts_implementation("eager")
    with torch.no_grad(), Products() as products:
        model(ids)
    expected, idle = {}, 0
    for module_name, module in model.named_modules():
        for projection, stack in stacks.items() if module_name.endswith(".experts") else []:
            layer = module_name.partition("layers.")[2].split(".")[0]
            for expert in range(EXPERTS):
                inputs = products.inputs[getattr(module, stack)[expert].data_ptr()]
                if sum(map(len, inputs)):
                    key = f"{layer}.{stored}.experts.{expert}.{projection}"
                    expected[key] = statistics(torch.cat(inputs))
                else:
                    idle += 1
    assert expected
    assert idle
    assert_close(actual, expected)


def test_offloaded_experts(calibrated, tmp_path):
    whole = tiny("mixtral", tmp_path / "model")
    places = {name: "cpu" for name, _ in whole.model.named_children() if name != "layers"}
    places = {f"model.{name}": place for name, place in places.items()}
    places |= {"model.layers": "disk", "lm_head": "cpu"}
    offloaded = tiny("mixtral", tmp_path / "again", device_map=places, offload_folder=tmp_path)
    assert offloaded.model.layers[0].mlp.experts.down_proj.is_meta
    assert_close(calibrated(offloaded, [tokens(1, 8)]), calibrated(whole, [tokens(1, 8)]))

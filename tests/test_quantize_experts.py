"""What `--for vllm` writes, as far as that can be judged without vLLM. `.ci/vllm` does the rest."""

import json
import re

import pytest
import torch
from compressed_tensors.quantization import QuantizationConfig, preset_name_to_scheme
from models import SCHEMES
from safetensors.torch import load_file, save_file

EXPERTS, HIDDEN, INNER = 3, 256, 384
FP8 = torch.float8_e4m3fn


def matrix(*shape):
    return (torch.randn(shape) * (0.5 + torch.rand(()))).bfloat16()


def save(folder, tensors, **config):
    folder.mkdir()
    tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = {"model_type": "mixture", "hidden_size": HIDDEN, "dtype": "bfloat16"} | config
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def read(folder):
    config = json.loads((folder / "config.json").read_text())["quantization_config"]
    return load_file(folder / "model.safetensors"), config


def assert_same_tensors(actual, expected):
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (tensor.dtype, tensor.shape), name
        assert torch.equal(actual[name].view(torch.uint8), tensor.view(torch.uint8)), name


def matches(entries, module):
    """As vLLM and compressed-tensors read `ignore` and `targets`."""
    return any(
        re.match(entry[3:], module) if entry.startswith("re:") else entry == module
        for entry in entries
    )


def projections(inner=INNER):
    torch.manual_seed(0)
    shapes = {"gate": (inner, HIDDEN), "up": (inner, HIDDEN), "down": (HIDDEN, inner)}
    return {
        name: torch.stack([matrix(*shape) for _ in range(EXPERTS)])
        for name, shape in shapes.items()
    }


def one_by_one(module, stacks):
    return {
        f"{module}.{expert}.{name}_proj.weight": stack[expert].clone()
        for name, stack in stacks.items()
        for expert in range(EXPERTS)
    }


def joined(gate, up):
    return torch.cat([gate, up], 1)


# The parent of the experts, and the stacks in it as each family's code in transformers reads them.
STACKS = {
    "qwen3_5_moe": (
        "mlp",
        lambda gate, up, down: {
            "experts.gate_up_proj": joined(gate, up),
            "experts.down_proj": down,
        },
    ),
    "llama4": (
        "feed_forward",
        lambda gate, up, down: {
            "experts.gate_up_proj": joined(gate, up).mT,
            "experts.down_proj": down.mT,
        },
    ),
    "granitemoe": (
        "block_sparse_moe",
        lambda gate, up, down: {
            "input_linear.weight": joined(gate, up),
            "output_linear.weight": down,
        },
    ),
    "step3p5": (
        "moe",
        lambda gate, up, down: {
            "gate_proj.weight": gate,
            "up_proj.weight": up,
            "down_proj.weight": down,
        },
    ),
}


def stacked(family, stacks, layer=0):
    parent, arrange = STACKS[family]
    return {f"model.layers.{layer}.{parent}.{end}": each for end, each in arrange(**stacks).items()}


@pytest.fixture
def quantize(command, tmp_path):
    def run(source, *flags, engine="vllm"):
        target = tmp_path / f"{source.name}-quantized"
        command.run("quantize", source, target, "--force", "--for", engine, "--to", *flags)
        return read(target)

    return run


@pytest.mark.parametrize(
    ("family", "scheme", "inner"),
    [
        *((family, scheme, INNER) for family in ["qwen3_5_moe", "llama4"] for scheme in SCHEMES),
        *((family, "nvfp4", INNER) for family in ["granitemoe", "step3p5"]),
        # One of the two stacks is square.
        *((f, "fp8", inner) for f in ["qwen3_5_moe", "llama4"] for inner in [HIDDEN // 2, HIDDEN]),
        # Several windows each way.
        ("llama4", "mxfp4", 1312),
        ("llama4", "fp8", 1312),
    ],
)
def test_stacks_give_what_their_experts_give(quantize, tmp_path, family, scheme, inner):
    stacks = projections(inner)
    apart = one_by_one(f"model.layers.0.{STACKS[family][0]}.experts", stacks)
    expected, expected_config = quantize(save(tmp_path / "apart", apart), scheme)
    actual, config = quantize(save(tmp_path / "stacked", stacked(family, stacks)), scheme)
    assert_same_tensors(actual, expected)
    assert config == expected_config


@pytest.mark.parametrize("turn", [lambda stack: stack, lambda stack: stack.mT])
def test_the_config_orients_experts_without_a_gate(command, quantize, tmp_path, turn):
    module, stacks = "model.layers.0.mixer.experts", projections()
    del stacks["gate"]
    tensors = {f"{module}.{name}_proj": turn(stack) for name, stack in stacks.items()}
    expected, _ = quantize(save(tmp_path / "apart", one_by_one(module, stacks)), "fp8")
    assert_same_tensors(quantize(save(tmp_path / "stacked", tensors), "fp8")[0], expected)

    tensors["model.layers.0.mixer.o_proj.weight"] = matrix(HIDDEN, HIDDEN)
    vague = save(tmp_path / "vague", tensors, hidden_size=None)
    message = command.error("quantize", vague, tmp_path / "out", "--to", "fp8", "--for", "vllm")
    assert "tell its inputs from its outputs" in message
    assert "--for transformers" in message
    assert not (tmp_path / "out").exists()
    assert f"{module}.up_proj" in quantize(vague, "fp8", engine="transformers")[0]


@pytest.mark.parametrize("engine", ["vllm", "transformers"])
@pytest.mark.parametrize("family", STACKS)
def test_stacks_that_stay_are_ignored(quantize, tmp_path, family, engine):
    tensors = stacked(family, projections()) | stacked(family, projections(), layer=10)
    tensors["model.layers.0.self_attn.o_proj.weight"] = matrix(HIDDEN, HIDDEN)
    written, config = quantize(
        save(tmp_path / "model", tensors),
        "fp8",
        "--keep",
        "*layers.0.*{down,output}*",
        engine=engine,
    )
    for name in stacked(family, projections()):
        assert torch.equal(written[name], tensors[name])
    experts = f"{STACKS[family][0]}.experts.0"
    # vLLM asks for `None` where experts have no gate.
    for projection in ["gate_proj", "up_proj", "down_proj", "w1", "None"]:
        assert matches(config["ignore"], f"model.layers.0.{experts}.{projection}")
        is_ignored = matches(config["ignore"], f"model.layers.10.{experts}.{projection}")
        assert is_ignored == (engine == "transformers")
    assert not matches(config["ignore"], "model.layers.0.self_attn.o_proj")


def test_stacks_with_biases_stay(command, tmp_path):
    tensors = stacked("llama4", projections())
    tensors |= {f"{name}_bias": stack[:, 0].clone() for name, stack in tensors.items()}
    tensors["model.layers.0.self_attn.o_proj.weight"] = matrix(HIDDEN, HIDDEN)
    source = save(tmp_path / "model", tensors)
    report = command.json("quantize", source, tmp_path / "out", "--to", "fp8", "--for", "vllm")
    assert any("a stack of experts" in note for note in report["notes"])
    assert tensors.keys() < read(tmp_path / "out")[0].keys()


def test_repack_cuts_a_quantized_stack(command, tmp_path):
    codes = {name: stack.to(FP8) for name, stack in projections().items()}
    scales = {name: torch.rand(stack[:, ::128, ::128].shape) + 1 for name, stack in codes.items()}
    tensors = stacked("qwen3_5_moe", codes)
    tensors |= {f"{name}_scale_inv": each for name, each in stacked("qwen3_5_moe", scales).items()}
    declared = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    source = save(tmp_path / "model", tensors, quantization_config=declared)
    command.run("repack", source, tmp_path / "out", "--for", "vllm")

    module = "model.layers.0.mlp.experts"
    expected = {f"{name}_scale": each for name, each in one_by_one(module, scales).items()}
    assert_same_tensors(read(tmp_path / "out")[0], expected | one_by_one(module, codes))


def test_a_mixture_in_nvfp4_is_what_compressed_tensors_describes(quantize, tmp_path):
    stacks = projections()
    tensors = stacked("qwen3_5_moe", stacks) | {"model.layers.0.mlp.gate.weight": matrix(3, HIDDEN)}
    written, config = quantize(save(tmp_path / "model", tensors), "nvfp4")

    assert config["ignore"] == ["lm_head", "model.layers.0.mlp.gate"]
    assert config["format"] == "nvfp4-pack-quantized"
    for expert in range(EXPERTS):
        gate, up, down = (stack[expert].abs().max().item() for stack in stacks.values())
        for name, largest in {"gate": max(gate, up), "up": max(gate, up), "down": down}.items():
            divisor = written[
                f"model.layers.0.mlp.experts.{expert}.{name}_proj.weight_global_scale"
            ]
            assert divisor.item() == pytest.approx(448 * 6 / largest, rel=1e-6)


@pytest.mark.parametrize(
    ("flags", "preset"),
    [
        ("fp8", "FP8_DYNAMIC"),
        ("fp8-block", "FP8_BLOCK"),
        ("mxfp8", "MXFP8"),
        ("mxfp4", "MXFP4A16"),
        ("mxfp4 --activations", "MXFP4"),
        ("nvfp4", "NVFP4A16"),
        ("int4", "W4A16"),
        ("int8", "W8A8"),
    ],
)
def test_a_scheme_is_declared_as_its_preset(quantize, tmp_path, flags, preset):
    source = save(tmp_path / "model", stacked("qwen3_5_moe", projections()))
    config = QuantizationConfig.model_validate(quantize(source, *flags.split())[1])
    (group,) = config.config_groups.values()
    expected = preset_name_to_scheme(preset, ["Linear"])
    # Zero points are not stored.
    unused = {kind: {"zp_dtype"} for kind in ["weights", "input_activations"]} | {"format": True}
    assert group.model_dump(exclude=unused) == expected.model_dump(exclude=unused)


@pytest.mark.parametrize("engine", ["vllm", "transformers"])
@pytest.mark.parametrize(
    ("fused", "members", "others"),
    [
        ("qkv_proj", "query key value", "dense"),
        ("qkv_proj", "q_proj k_proj v_proj", "g_proj"),
        ("in_proj_qkvz", "in_proj_qkv in_proj_z", "in_proj_b"),
        ("in_proj_ba", "in_proj_b in_proj_a", "in_proj_z"),
        ("in_proj_qkvgfab", "q_proj k_proj v_proj b_proj f_a_proj g_proj", "f_b_proj"),
        ("fused_qkv_a_g_proj", "q_a_proj kv_a_proj_with_mqa g_proj", "q_b_proj"),
        ("fused_wqa_wkv", "wq_a wkv", "wq_b"),
        ("gate_up_proj", "c_fc_0 c_fc_1", "c_proj"),
    ],
)
def test_a_fused_group_goes_together(quantize, tmp_path, engine, fused, members, others):
    torch.manual_seed(0)
    members, lasts = members.split(), f"{members} {others}".split()
    tensors = {
        f"model.layers.{layer}.block.{last}.weight": matrix(32, 64)
        for layer in [1, 2, 12]
        for last in lasts
    }
    flags = ["--keep", f"*.1.*.{members[-1]}.*", "--layer", f"*.2.*.{{{','.join(members)}}}=fp8"]
    written, config = quantize(save(tmp_path / "model", tensors), "nvfp4", *flags, engine=engine)

    divisors = [written[f"model.layers.12.block.{x}.weight_global_scale"].item() for x in lasts]
    assert len(set(divisors[:-1])) == 1
    assert divisors[-1] != divisors[0]
    assert all(written[f"model.layers.1.block.{x}.weight"].dtype == torch.bfloat16 for x in members)
    targets = config["config_groups"]["group_1"]["targets"]
    for layer in [1, 2, 12]:
        for last in [fused, *lasts]:
            # A loader has its own names for the parents.
            module = f"language_model.{layer}.mixer.{last}"
            assert matches(config["ignore"], module) == (layer == 1 and last != others)
            assert matches(targets, module) == (layer == 2 and last != others)


def test_layers_of_one_number_are_told_apart(quantize, tmp_path):
    tensors = stacked("qwen3_5_moe", projections())
    tensors |= {f"model.layers.0.self_attn.{x}_proj.weight": matrix(32, 64) for x in "qkv"}
    tensors |= {name.replace("model", "mtp"): each.clone() for name, each in tensors.items()}
    _, config = quantize(save(tmp_path / "model", tensors), "fp8", "--keep", "mtp.*")
    for end in ["self_attn.qkv_proj", "mlp.experts.0.down_proj", "mlp.experts.2.up_proj"]:
        assert matches(config["ignore"], f"mtp.layers.0.{end}")
        assert not matches(config["ignore"], f"model.layers.0.{end}")


@pytest.mark.parametrize(
    ("shapes", "scheme", "quantized"),
    [
        # DeepSeek's latent attention: only the last part may be ragged.
        ({"q_a_proj": (256, 128), "kv_a_proj_with_mqa": (192, 128)}, "fp8-block", True),
        ({"q_a_proj": (192, 128), "kv_a_proj_with_mqa": (256, 128)}, "fp8-block", False),
        ({"down_proj": (128, 192)}, "fp8-block", False),
        ({"gate_up_proj": (384, 128)}, "fp8-block", False),
        ({"in_proj": (136, 128)}, "int4", False),
        ({"in_proj": (256, 128), "x_proj": (32, 128), "dt_proj": (128, 32)}, "fp8", False),
    ],
)
def test_what_vllm_cannot_take_stays_or_gets_a_note(command, tmp_path, shapes, scheme, quantized):
    tensors = {f"model.layers.0.a.{last}.weight": matrix(*shape) for last, shape in shapes.items()}
    source = save(tmp_path / "in", tensors | {"model.layers.0.b.o_proj.weight": matrix(128, 128)})

    def run(engine):
        report = command.json(
            "quantize", source, tmp_path / engine, "--to", scheme, "--for", engine
        )
        actions = {each["action"] for each in report["tensors"] if each["name"] in tensors}
        return actions, any("not for vLLM" in note for note in report["notes"])

    assert run("vllm") == ({"quantize" if quantized else "copy"}, False)
    assert run("transformers") == ({"quantize"}, not quantized)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("nvfp4", "cannot decode experts in nvfp4"),
        ("int8", "cannot decode experts in int8"),
        ("int8 --keep *layers.0.*", "stays unquantized"),
        ("int4 --layer *layers.1.*=mxfp4", "decodes them all alike"),
    ],
)
def test_what_only_transformers_refuses_points_to_vllm(command, quantize, tmp_path, flags, cause):
    layers = [one_by_one(f"model.layers.{layer}.mlp.experts", projections()) for layer in [0, 1]]
    source = save(tmp_path / "model", layers[0] | layers[1])
    message = command.error("quantize", source, tmp_path / "out", "--to", *flags.split())
    assert cause in message
    assert "--for vllm" in message
    quantize(source, *flags.split())


@pytest.mark.parametrize(
    ("family", "last", "flags", "remedy"),
    [
        ("bloom", "query_key_value", "nvfp4", "--layer *.query_key_value=fp8"),
        ("llama4", "q_proj", "fp8-block", "--layer *.self_attn.*=fp8"),
        ("telechat", "key_value", "fp8", "--keep *.key_value.weight"),
        ("falcon_h1", "in_proj", "fp8 --keep *.0.*", "--keep *.in_proj.weight"),
    ],
)
def test_a_refusal_for_vllm_has_a_way_out(command, quantize, tmp_path, family, last, flags, remedy):
    modules = [f"model.layers.{n}.self_attn.{x}" for n in [0, 1] for x in [last, "o_proj"]]
    tensors = {f"{module}.weight": matrix(128, 128) for module in modules}
    source = save(tmp_path / "model", tensors, model_type=family)
    arguments = [source, tmp_path / "out", "--for", "vllm", "--to", *flags.split()]
    message = command.error("quantize", *arguments)
    assert all(word in message for word in remedy.split())
    quantize(source, *flags.split(), *remedy.split())


def test_too_many_experts_are_refused(command, tmp_path):
    shapes = {"gate_up_proj": (60_000, 2, 1), "down_proj": (60_000, 1, 1)}
    tensors = {f"model.layers.0.mlp.experts.{x}": matrix(*shape) for x, shape in shapes.items()}
    arguments = [
        save(tmp_path / "model", tensors),
        tmp_path / "out",
        "--for",
        "vllm",
        "--to",
        "fp8",
    ]
    assert "more than 150000 matrices" in command.error("quantize", *arguments)


def test_a_name_does_not_become_a_pattern(quantize, tmp_path):
    tensors = {f"{module}.weight": matrix(32, 64) for module in ["re:.*", "model.layers.0.o_proj"]}
    _, config = quantize(save(tmp_path / "model", tensors), "fp8")
    assert matches(config["ignore"], "re:.*")
    assert not matches(config["ignore"], "model.layers.0.o_proj")

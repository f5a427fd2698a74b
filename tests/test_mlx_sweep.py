"""Whatever `--for mlx` writes must load in mlx-lm and compute the right thing, in every family.

`pytest -m sweep` tries all that transformers and mlx-lm both have. The ordinary run has one family
for each rule about loaders.
"""

import json
import pkgutil
import re
import shutil
import statistics
import subprocess

import pytest
import tiny_models
import torch
from mlx_models import TOKENS, load, logits, quantized_layers, weights
from models import distance

# isort: split
import mlx.core as mx
import mlx_lm.models
from mlx_lm.utils import MODEL_REMAPPING, load_config
from transformers import AutoConfig

IN_MLX = {module.name for module in pkgutil.iter_modules(mlx_lm.models.__path__)}
FAMILIES = sorted((IN_MLX | MODEL_REMAPPING.keys()) & set(tiny_models.FAMILIES))

ONE_FOR_EACH_RULE = [
    "gpt2",
    "gpt_oss",
    "granitemoe",
    "lfm2_moe",
    "qwen3_moe",
    "qwen3_next",
    "seed_oss",
]

_ONE_DENSE = {"mlp_layer_types": ["dense"] + 3 * ["sparse"]}
_HYBRID = {"layer_types": 3 * ["linear_attention"] + ["full_attention"]}
_GEMMA = {"sliding_window_pattern": 2, "layer_types": 2 * ["sliding_attention", "full_attention"]}
_YARN = {"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0}}

# mlx-lm takes some things for granted that hold for the published models.
LIKE_THE_PUBLISHED = {
    "deepseek_v2": _YARN,
    "deepseek_v32": _ONE_DENSE,
    "exaone4": {"sliding_window_pattern": "LLLG"},
    "exaone_moe": _ONE_DENSE,
    "gemma3_text": _GEMMA,
    "glm4_moe_lite": _ONE_DENSE,
    "glm_moe_dsa": _ONE_DENSE,
    "gpt_bigcode": {"n_inner": 512},
    "gpt_neox": {"intermediate_size": 512},
    "jamba": {"attn_layer_offset": 1, "attn_layer_period": 2},
    "kimi_k25": {"tie_word_embeddings": False},
    "kimi_linear": _ONE_DENSE | _HYBRID,
    "lfm2": {"layer_types": ["full_attention"] + 3 * ["conv"], "full_attn_idxs": [0]},
    "llama4_text": {"num_experts_per_tok": 1},
    "minicpm3": _YARN,
    "phimoe": {"attention_bias": True, "lm_head_bias": True},
    "qwen3_5_moe_text": _HYBRID,
    "qwen3_5_text": _HYBRID,
    "qwen3_next": _HYBRID,
    "recurrent_gemma": {"lru_width": 128, "num_key_value_heads": 1},
    "seed_oss": {"tie_word_embeddings": True},
}

# What the published config has, and transformers does not save.
PUBLISHED_FIELDS = {
    "apertus": {"mlp_bias": False, "post_norm": False, "qk_norm": True},
    "exaone": {"num_layers": 4, "layer_norm_epsilon": 1e-5},
    "exaone_moe": {"is_moe_layer": [False, True, True, True]},
    "glm_moe_dsa": {"topk_method": "noaux_tc", "scoring_func": "sigmoid", "moe_layer_freq": 1},
    "kimi_linear": {
        "rope_theta": 1e4,
        "first_k_dense_replace": 1,
        "linear_attn_config": {"kda_layers": [1, 2, 3], "num_heads": 4, "head_dim": 32},
    },
    "longcat_flash": {
        "attention_method": "MLA",
        "zero_expert_type": "identity",
        "mla_scale_q_lora": True,
        "mla_scale_kv_lora": True,
    },
    "mamba2": {"intermediate_size": 256},
    "minimax_m2": {"shared_intermediate_size": 0, "rotary_dim": 32},
    "qwen3_vl_moe": {"norm_topk_prob": True},
    "solar_open": {
        "intermediate_size": 256,
        "first_k_dense_replace": 0,
        "partial_rotary_factor": 1,
    },
}

# How far a weight may lie from the original. One in the wrong place lies 1.4 away.
SCHEMES = {"affine8": 0.02, "mxfp4": 0.2}


def edit_config(folder, **fields):
    file = folder / "config.json"
    config = json.loads(file.read_text())
    (config if "model_type" in fields else config.get("text_config", config)).update(fields)
    file.write_text(json.dumps(config))


def attempt(function):
    """Its result and no error, or the reverse. mlx-lm exits where a family needs a package."""
    try:
        return function(), None
    except (Exception, SystemExit) as error:
        return None, f"{type(error).__name__}: {str(error)[:200]}"


class Trial:
    def __init__(self, command, family, source):
        self.command, self.family, self.source = command, family, source

    @torch.no_grad()
    def transformers_logits(self):
        model = self.family.loader.from_pretrained(self.source, dtype=torch.float32)
        return model(input_ids=torch.tensor([TOKENS]), use_cache=False).logits[0]

    def quantize(self, scheme):
        """The output's folder, and the message of any refusal."""
        target = self.source.with_name(scheme)
        arguments = ["quantize", self.source, target, "--to", scheme, "--for", "mlx"]
        done = subprocess.run([self.command.path, *arguments], capture_output=True, text=True)
        assert done.returncode in {0, 1}, done.stderr
        return target, done.stderr if done.returncode else None

    def original(self, quantized):
        """The source as mlx-lm's own loader arranges it, under the config that was written."""
        unquantized = {"quantization": None, "quantization_config": None}
        return load(self.source, model_config=load_config(quantized) | unquantized)

    def check(self, quantized, limit):
        model = load(quantized)
        held = weights(model)
        # Some of mlx-lm's models differ from transformers', so its own comes first if it loads.
        if original := attempt(lambda: self.original(quantized))[0]:
            for name, weight in weights(original).items():
                assert distance(weight, held[name]) < limit, name
            original.load_weights([(name, mx.array(each.numpy())) for name, each in held.items()])
            # An MX embedding decodes to bfloat16, in which the first layer then starts.
            assert distance(logits(original), logits(model)) < 0.03
        else:
            # Now and then a token goes to another expert.
            distances = list(map(distance, self.transformers_logits(), logits(model)))
            assert statistics.median(distances) < 3 * limit
        stacks = {name for name, weight in held.items() if weight.ndim == 3}
        experts = {name for name in stacks if re.search("(switch_|experts).*weight", name)}
        assert experts <= {f"{name}.weight" for name in quantized_layers(model)}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in ONE_FOR_EACH_RULE else pytest.mark.sweep)
        for name in FAMILIES
    ],
)
def test_a_family_is_right_or_must_be_refused(command, name, tmp_path, monkeypatch):
    for part, fields in LIKE_THE_PUBLISHED.items():
        adjusted = tiny_models.ADJUSTMENTS.get(part, {}) | fields
        monkeypatch.setitem(tiny_models.ADJUSTMENTS, part, adjusted)
    family, source = tiny_models.Family(name), tmp_path / "source"
    if error := attempt(lambda: family.save(source))[1]:
        assert name not in ONE_FOR_EACH_RULE, error
        pytest.skip(f"there is no small model: {error[:80]}")
    trial = Trial(command, family, source)

    _, refusal = trial.quantize("affine4")
    if refusal and "lacks what mlx-lm needs" in refusal:
        assert "required positional" in attempt(lambda: load(source))[1]
        if name not in PUBLISHED_FIELDS:
            pytest.skip("it is rightly refused, and the published config is not at hand")
        edit_config(source, **PUBLISHED_FIELDS[name])
    elif refusal:
        edit_config(source, model_type="llama")
        forced, still_refused = trial.quantize("affine8")
        for folder in [source] if still_refused else [source, forced]:
            edit_config(folder, model_type=name)
        assert attempt(lambda: trial.check(forced, SCHEMES["affine8"]))[1], "it would load"
        return

    for scheme, limit in SCHEMES.items():
        quantized, refusal = trial.quantize(scheme)
        assert not refusal
        trial.check(quantized, limit)
    # mlx-lm has transformers read the config, to find the tokenizer.
    before, after = (AutoConfig.from_pretrained(at).get_text_config() for at in [source, quantized])
    assert type(before) is type(after)
    # What has been arranged for mlx-lm must not be arranged again.
    again = tmp_path / "again"
    command.run("repack", quantized, again, "--for", "mlx")
    torch.testing.assert_close(weights(load(again)), weights(load(quantized)), rtol=0, atol=0)
    shutil.rmtree(tmp_path)

"""The 4-bit layout of bitsandbytes, as it encodes and decodes it."""

import pytest
import torch
from bitsandbytes.functional import dequantize_4bit, quantize_4bit
from reading import assert_equal
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("kind", ["nf4", "fp4"])
def test_any_shape_and_block(decode, kind, nested):
    tensors, expected = {}, {}
    for index, (shape, block, storage) in enumerate(
        [
            ((300, 576), 64, torch.uint8),
            ((3, 20, 256), 128, torch.bfloat16),
            ((2, 140_032), 64, torch.float32),
            # These blocks reach from one row into the next.
            ((301, 577), 64, torch.uint8),
            ((3, 140_001), 4096, torch.uint8),
        ]
    ):
        options = {"blocksize": block, "compress_statistics": nested, "quant_storage": storage}
        codes, state = quantize_4bit(torch.randn(shape), quant_type=kind, **options)
        name = f"m{index}.weight"
        tensors[name] = codes
        tensors |= {f"{name}.{end}": x for end, x in state.as_dict(packed=True).items()}
        expected[name] = dequantize_4bit(codes, state).reshape(shape)
    config = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type=kind).to_dict()
    assert_equal(decode(tensors, config), expected)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_model_that_transformers_saved(decode, command, tmp_path, family):
    """GPT-2's layers are stored transposed, and its `c_proj` is square."""
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 96}
    config = AutoConfig.for_model(family, intermediate_size=128, **sizes)
    AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "original")
    settings = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}
    AutoModelForCausalLM.from_pretrained(
        tmp_path / "original",
        quantization_config=BitsAndBytesConfig(load_in_4bit=True, **settings),
        device_map="cpu",
    ).save_pretrained(decode.source)

    decode.folder(decode.source)
    comparison = command.json("compare", tmp_path / "original", decode.output)
    assert comparison["only_in_original"] == comparison["only_in_other"] == []
    # NF4 gives about 20.7 dB on normal values.
    assert 20 < comparison["sqnr_db"] < 21.5

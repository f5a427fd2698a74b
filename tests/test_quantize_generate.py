"""What `quantize` writes generates in transformers, loaded as its notes say."""

import pytest
import torch
import transformers as tf
from models import SCHEMES, distance, load

TOKENS = {"vocab_size": 256, "pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 2}
LLAMA = tf.LlamaConfig(
    vocab_size=256,
    hidden_size=128,
    intermediate_size=256,
    num_hidden_layers=2,
    num_attention_heads=4,
)
T5 = tf.T5Config(**TOKENS, d_model=128, d_ff=256, d_kv=32, num_layers=2, num_heads=4)
WHISPER = tf.WhisperConfig(
    **TOKENS,
    d_model=128,
    encoder_layers=2,
    decoder_layers=2,
    encoder_attention_heads=4,
    decoder_attention_heads=4,
    encoder_ffn_dim=256,
    decoder_ffn_dim=256,
    num_mel_bins=8,
    max_source_positions=8,
    bos_token_id=1,
    begin_suppress_tokens=None,
)


def first_logits(model):
    """Of the first token that `generate()` makes."""
    generator = torch.Generator().manual_seed(1)
    if model.config.model_type == "whisper":
        prompt = torch.randn(1, 8, 16, generator=generator).to(model.dtype)
    else:
        prompt = torch.randint(3, 250, (1, 12), generator=generator)
    result = model.generate(
        prompt, max_new_tokens=2, output_logits=True, return_dict_in_generate=True
    )
    return result["logits"][0].float()


@pytest.fixture
def check(command, tmp_path):
    """Returns the notes, once the quantized model has generated what its decoding does."""

    def run(model_class, config, dtype, scheme, **options):
        torch.manual_seed(0)
        model_class(config).to(dtype).save_pretrained(tmp_path / "model")
        report = command.json(
            "quantize", tmp_path / "model", tmp_path / "quantized", "--to", scheme
        )
        command.run("dequantize", tmp_path / "quantized", tmp_path / "decoded")
        expected = first_logits(load(model_class, tmp_path / "decoded"))
        actual = first_logits(load(model_class, tmp_path / "quantized", **options))
        # They differ by bf16 arithmetic and FP8 activations.
        assert distance(expected, actual) < 0.06
        return " ".join(report["notes"])

    return run


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_a_model_that_is_not_in_bfloat16(check, dtype, scheme):
    notes = check(tf.LlamaForCausalLM, LLAMA, dtype, scheme)
    assert ("bfloat16" in notes) == (scheme in {"mxfp8", "mxfp4", "nvfp4"})
    assert "dequantize=True" not in notes


@pytest.mark.parametrize(
    ("model_class", "config", "scheme"),
    [
        (tf.T5ForConditionalGeneration, T5, "fp8"),
        (tf.T5ForConditionalGeneration, T5, "mxfp8"),
        (tf.WhisperForConditionalGeneration, WHISPER, "fp8"),
        (tf.WhisperForConditionalGeneration, WHISPER, "nvfp4"),
    ],
)
def test_a_model_with_an_encoder(check, model_class, config, scheme):
    advised = tf.CompressedTensorsConfig(dequantize=True)
    notes = check(model_class, config, torch.float32, scheme, quantization_config=advised)
    assert "CompressedTensorsConfig(dequantize=True)" in notes

"""Loading models, and measuring how far their predictions lie apart."""

import torch

# Those of transformers and vLLM.
SCHEMES = ["fp8", "fp8-tensor", "fp8-block", "mxfp8", "mxfp4", "nvfp4", "int4", "int8"]

# Written for this project, to cover prose, facts, dialogue, code and arithmetic.
TEXTS = [
    "The river rose slowly through the night, and by morning the lower fields were under water. "
    "The farmers had moved their animals to the hill the evening before, so nothing was lost but "
    "a fence and most of the onions.",
    "Photosynthesis is the process by which plants use sunlight to turn water and carbon dioxide "
    "into sugar and oxygen. It takes place in the chloroplasts, which contain a green pigment "
    "called chlorophyll.",
    "<|im_start|>user\nHow do I boil an egg?<|im_end|>\n<|im_start|>assistant\nPut the egg in a "
    "pot of cold water, bring it to a boil, and let it simmer for about seven minutes. Then cool "
    "it under running water before you peel it.<|im_end|>",
    "def fibonacci(n):\n    a, b = 0, 1\n    for _ in range(n):\n        a, b = b, a + b\n"
    "    return a\n\n\nfor i in range(10):\n    print(i, fibonacci(i))\n",
    "A train leaves the station at nine o'clock and travels at 80 kilometres an hour. After two "
    "and a half hours it has covered 200 kilometres, which is half of the way to the coast.",
    "The capital of France is Paris, the capital of Japan is Tokyo, and the capital of Canada is "
    "Ottawa. Each of them is the seat of its country's government.",
]


def load(model_class, folder, **options):
    """Loads a model, and fails if a tensor is missing, left over or of another shape."""
    model, info = model_class.from_pretrained(folder, output_loading_info=True, **options)
    assert not any(info[key] for key in ["missing_keys", "unexpected_keys", "mismatched_keys"]), (
        info
    )
    return model.eval()


@torch.no_grad()
def predict(model, tokenizer):
    """The log-probabilities of the token that the model predicts at every position of TEXTS."""
    logits = [model(**tokenizer(text, return_tensors="pt")).logits[0] for text in TEXTS]
    return torch.cat(logits).float().log_softmax(-1)


def kl_divergence(original, other):
    """In nats, averaged over the positions."""
    return (original.exp() * (original - other)).sum(-1).mean().item()


def distance(expected, actual):
    """The norm of the error over that of `expected`. Unrelated values lie 1.4 apart."""
    if torch.equal(expected, actual):
        return 0
    return ((actual - expected).norm() / expected.norm()).nan_to_num(torch.inf).item()

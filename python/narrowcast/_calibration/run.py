"""Running a model with a hook on each layer, and leaving it as it was."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from .layers import Layer


class Padding:
    """Knows which of the running batch's masks belongs to a layer's input."""

    def __init__(self) -> None:
        self.start({})

    def start(self, batch: Mapping[str, Any]) -> None:
        self._mask = _token_mask(batch.get("attention_mask"))
        self._decoder_mask = _token_mask(batch.get("decoder_attention_mask"))
        self._encoded: object = None
        self._is_decoding = False

    def enter_decoder(self, encoded: object) -> None:
        self._encoded = encoded
        self._is_decoding = True

    def mask_for(self, x: object) -> torch.Tensor | None:
        # Cross-attention projects the encoder's tokens inside the decoder.
        return self._decoder_mask if self._is_decoding and x is not self._encoded else self._mask


def _token_mask(mask: object) -> torch.Tensor | None:
    """A mask of more dimensions says who attends to whom, not what is padding."""
    if isinstance(mask, torch.Tensor) and mask.ndim == 2 and not mask.all():
        return mask != 0
    return None


def record(model: Any, layers: list[Layer], batches: Iterable[Any]) -> None:
    """Runs the batches, and adds each layer's inputs to its totals."""
    padding = Padding()
    with contextlib.ExitStack() as undo:
        undo.callback(_restore_modes, [(module, module.training) for module in model.modules()])
        model.eval()
        undo.enter_context(torch.no_grad())
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            # Code that is compiled already would not call new hooks.
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        for layer in layers:
            hook = functools.partial(_observe, layer, padding)
            undo.enter_context(layer.module.register_forward_pre_hook(hook, with_kwargs=True))
        if (decoder := _decoder_after_encoder(model)) is not None:
            hook = functools.partial(_enter_decoder, padding)
            undo.enter_context(decoder.register_forward_pre_hook(hook, with_kwargs=True))

        device = _input_device(model)
        count = 0
        for batch in batches:
            _run_batch(model, batch, device, padding)
            _check_finite(layers, count)
            count += 1
    if count == 0:
        raise ValueError("there are no batches; an iterator can be used only once")


def _restore_modes(modes: list[tuple[torch.nn.Module, bool]]) -> None:
    # `train` also sets a module's children, which come after it here.
    for module, was_training in modes:
        if module.training != was_training:
            module.train(was_training)


def _observe(
    layer: Layer,
    padding: Padding,
    module: Any,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> None:
    if keywords:
        arguments = inspect.signature(module.forward).bind(*arguments, **keywords).args
    layer.observe(arguments, padding.mask_for(arguments[0]))


def _decoder_after_encoder(model: Any) -> Any:
    if not getattr(getattr(model, "config", None), "is_encoder_decoder", False):
        return None
    # transformers gives the model itself if it finds none.
    decoder = model.get_decoder() if hasattr(model, "get_decoder") else None
    return None if decoder is model else decoder


def _enter_decoder(padding: Padding, _: object, __: object, keywords: dict[str, Any]) -> None:
    padding.enter_decoder(keywords.get("encoder_hidden_states"))


def _input_device(model: torch.nn.Module) -> torch.device | None:
    """None if the first weight is offloaded: whatever fetches it moves the inputs too."""
    first = next(model.parameters(), None)
    return None if first is None or first.is_meta else first.device


def _run_batch(model: Any, batch: Any, device: torch.device | None, padding: Padding) -> None:
    def moved(value: Any) -> Any:
        return value.to(device) if isinstance(value, torch.Tensor) else value

    if isinstance(batch, torch.Tensor):
        padding.start({})
        model(moved(batch))
    elif isinstance(batch, Mapping):
        keywords = {name: moved(value) for name, value in batch.items()}
        padding.start(keywords)
        model(**keywords)
    else:
        raise TypeError(
            "batches must be an iterable of tensors or of mappings of keyword arguments, "
            f"but one is a {type(batch).__name__}"
        )


def _check_finite(layers: list[Layer], batch: int) -> None:
    for weight in (weight for layer in layers for weight in layer.weights):
        if not all(inputs.are_finite() for inputs in weight.inputs):
            raise ValueError(
                f"in batch {batch}, an input of {weight.name!r} is NaN, infinite or beyond 2^63; "
                "if the model is in float16, load it in bfloat16 or float32"
            )

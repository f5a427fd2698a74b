"""Runs vLLM on any x86 processor, many models to a process.

vLLM itself reads the config, builds each layer and loads its tensors. Its CPU build lacks some
kernels, and for those a stand-in multiplies by the parameters that vLLM has loaded.
"""

import contextlib
import importlib
import os
import tempfile

import torch

os.environ.update(
    GLOO_SOCKET_IFNAME="lo",
    VLLM_ENABLE_V1_MULTIPROCESSING="0",
    VLLM_HOST_IP="127.0.0.1",
    VLLM_NO_USAGE_STATS="1",
)
os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")

import vllm
from vllm import _custom_ops, distributed
from vllm.config import set_current_vllm_config
from vllm.model_executor import model_loader
from vllm.model_executor.kernels import linear as kernels
from vllm.model_executor.layers import fused_moe
from vllm.model_executor.layers.fused_moe.experts.cpu_moe import CPUUnquantizedExperts
from vllm.model_executor.layers.linear import LinearBase
from vllm.model_executor.layers.quantization.utils import nvfp4_emulation_utils as fp4
from vllm.model_executor.layers.quantization.utils import quant_utils
from vllm.model_executor.models import registry
from vllm.platforms import PlatformEnum
from vllm.scalar_type import scalar_types
from vllm.utils.torch_utils import set_default_torch_dtype

PACKAGE = "vllm.model_executor.layers.quantization.compressed_tensors"
OPTIONS = {
    "enforce_eager": True,
    "language_model_only": True,
    "max_model_len": 64,
    "max_num_seqs": 1,
    "max_num_batched_tokens": 64,
    "kv_cache_memory_bytes": 64 << 20,
    "use_tqdm_on_load": False,
}


def decoded(codes, scales, tile=None):
    """A matrix from the codes and scales that vLLM holds. Without a tile, they divide it evenly."""
    if codes.dtype == torch.uint8:
        codes = fp4.break_fp4_bytes(codes, torch.float32)
    elif codes.dtype == torch.int32:
        codes = quant_utils.unpack_quantized_values_into_int32(codes, scalar_types.uint4b8, 1) - 8
    if scales.dtype == torch.uint8:
        scales = scales.view(torch.float8_e8m0fnu)
    scales = scales.float().reshape(-1, 1) if scales.ndim < 2 else scales.float()
    for axis, length in enumerate(codes.shape):
        extent = tile[axis] if tile else length // scales.shape[axis]
        scales = scales.repeat_interleave(extent, axis).narrow(axis, 0, length)
    return codes.float() * scales


class LinearStandIn:
    def __init__(self, *arguments, **options):
        pass

    def input_quant_key(self):
        return None

    def process_weights_after_loading(self, layer):
        tile = getattr(layer, "weight_block_size", None)
        if tile and layer.weight.shape[1] % tile[1]:
            raise ValueError("vLLM's kernels quantize activations in whole groups")
        codes = layer.weight if hasattr(layer, "weight") else layer.weight_packed
        self.matrix = decoded(codes, layer.weight_scale, tile)
        self.matrix *= getattr(layer, "weight_global_scale", 1)

    def apply_weights(self, layer, x, bias=None):
        return torch.nn.functional.linear(x, self.matrix.to(x.dtype), bias)


def decode_experts(layer):
    """The stacks w13 and w2 of a quantized layer."""
    for stack in ["w13", "w2"]:
        codes = getattr(layer, f"{stack}_weight_packed", None)
        codes = getattr(layer, f"{stack}_weight") if codes is None else codes
        scales = getattr(layer, f"{stack}_weight_scale")
        tile = getattr(layer.quant_method, "weight_block_size", None)
        matrices = torch.stack([decoded(*pair, tile) for pair in zip(codes, scales, strict=True)])
        if (divisors := getattr(layer, f"{stack}_weight_global_scale", None)) is not None:
            # As vLLM does, this takes the gate's for the up projection too.
            matrices /= divisors.reshape(len(matrices), -1)[:, :1, None]
        yield stack, matrices


def run_experts_unquantized(method, layer):
    for stack, matrices in list(decode_experts(layer)):
        weight = torch.nn.Parameter(matrices.to(layer.moe_config.in_dtype), requires_grad=False)
        setattr(layer, f"{stack}_weight", weight)
    plain = fused_moe.UnquantizedFusedMoEMethod(layer.moe_config)
    plain.process_weights_after_loading(layer)
    method.moe_kernel = plain.moe_kernel
    method.moe_quant_config = plain.moe_quant_config


def add_missing_kernels():
    kernels._POSSIBLE_MXFP8_KERNELS[PlatformEnum.CPU] = [kernels.EmulationMxfp8LinearKernel]

    def scheme(name):
        return importlib.import_module(f"{PACKAGE}.schemes.compressed_tensors_{name}")

    def nvfp4_kernel(use_a16):
        emulation = kernels.EmulationNvFp4LinearKernel
        return LinearStandIn() if use_a16 else emulation(kernels.NvFp4LinearLayerConfig())

    def fp8_kernel(weight_quant_key, **options):
        if weight_quant_key == quant_utils.kFp8Static128BlockSym:
            return LinearStandIn()
        return kernels.init_fp8_linear_kernel(weight_quant_key=weight_quant_key, **options)

    scheme("w4a4_nvfp4").init_nvfp4_linear_kernel = nvfp4_kernel
    scheme("w4a4_mxfp4").init_mxfp4_linear_kernel = LinearStandIn
    scheme("w8a8_fp8").init_fp8_linear_kernel = fp8_kernel
    # Without AVX-512 it has no kernel for int4, and that for int8 saturates its sums.
    scheme("wNa16").choose_mp_linear_kernel = lambda config: LinearStandIn
    scheme("w8a8_int8").init_int8_linear_kernel = LinearStandIn
    # Joining fp8-tensor layers rounds them again, under their largest scale.
    _custom_ops.scaled_fp8_quant = lambda x, scale: ((x / scale).to(torch.float8_e4m3fn), scale)

    # Every kernel for quantized experts, the emulations too, needs a GPU or AMX.
    for name in ["w4a4_mxfp4", "w4a4_nvfp4", "w8a8_fp8", "w8a8_int8", "w8a8_mxfp8", "wna16"]:
        path = f"{PACKAGE}.compressed_tensors_moe.compressed_tensors_moe_{name}"
        module = importlib.import_module(path)
        for key, value in list(vars(module).items()):
            if key.startswith("select_") and key.endswith("_moe_backend"):
                setattr(module, key, lambda *_, **__: (None, CPUUnquantizedExperts))
            elif isinstance(value, type) and value.__module__ == path:
                value.process_weights_after_loading = run_experts_unquantized


add_missing_kernels()
# vLLM would start a process to inspect each architecture.
registry._run_in_subprocess = lambda inspect: inspect()


@contextlib.contextmanager
def engine(folder, **options):
    llm = vllm.LLM(str(folder), **OPTIONS, **options)
    try:
        yield llm
    finally:
        llm.llm_engine.engine_core.shutdown()


def logits(folder, tokens):
    """What follows each token but the last, less each position's mean."""
    with engine(folder, skip_tokenizer_init=True, max_logprobs=-1) as llm:
        sampling = vllm.SamplingParams(max_tokens=1, prompt_logprobs=-1, detokenize=False)
        (result,) = llm.generate({"prompt_token_ids": tokens}, sampling, use_tqdm=False)
    rows = [[row[token].logprob for token in sorted(row)] for row in result.prompt_logprobs[1:]]
    return torch.tensor(rows) - torch.tensor(rows).mean(-1, keepdim=True)


@contextlib.contextmanager
def loaded(folder):
    """A model with its tensors loaded, but not yet rearranged for the kernels."""
    arguments = vllm.EngineArgs(str(folder), skip_tokenizer_init=True, **OPTIONS)
    config = arguments.create_engine_config()
    with contextlib.ExitStack() as stack:
        stack.enter_context(set_current_vllm_config(config))
        stack.enter_context(set_default_torch_dtype(config.model_config.dtype))
        stack.enter_context(torch.no_grad())
        store = stack.enter_context(tempfile.TemporaryDirectory())
        stack.callback(distributed.destroy_distributed_environment)
        stack.callback(distributed.destroy_model_parallel)
        distributed.init_distributed_environment(1, 0, f"file://{store}/store", 0, "gloo")
        distributed.initialize_model_parallel()
        loader = model_loader.get_model_loader(config.load_config)
        model = loader.create_model(vllm_config=config, model_config=config.model_config)
        # A parameter that no tensor reaches must not be right by chance.
        for parameter in model.parameters():
            parameter.fill_(3)
        loader.load_weights(model, config.model_config)
        yield model


def weights(folder):
    """Each linear layer's matrix, as its own kernel applies it, and every other parameter.

    This needs no forward pass, so it also works for the families that run only on a GPU.
    """
    with loaded(folder) as model:
        return {
            f"{prefix}.{name}": tensor.float()
            for prefix, module in model.named_modules()
            for name, tensor in own_weights(module)
            if not tensor.is_meta
        }


def own_weights(module):
    method = getattr(module, "quant_method", None)
    is_quantized = type(method).__module__.startswith(PACKAGE)
    if is_quantized and isinstance(module, LinearBase):
        method.process_weights_after_loading(module)
        yield "weight", method.apply(module, torch.eye(module.input_size)).T
        if module.bias is not None:
            yield "bias", module.bias
    elif is_quantized and isinstance(module, fused_moe.RoutedExperts):
        yield from ((f"{stack}_weight", matrices) for stack, matrices in decode_experts(module))
        yield from (each for each in module.named_parameters() if each[0].endswith("bias"))
    elif not is_quantized:
        yield from module.named_parameters(recurse=False)

"""Every matrix unit against mmasim, another model of them, on edge cases that recordings lack."""

import importlib
import sys
from types import ModuleType

import ml_dtypes
import numpy as np
import pytest
import torch
from matrices import bits, edge_addends, edge_rows, ladder_rows

import narrowcast as nc

ARCHITECTURES = {
    "v100": "Volta",
    "t4": "Turing",
    "a100": "Ampere",
    "a2": "Ampere",
    "ada": "Ada Lovelace",
    "l40s": "Ada Lovelace",
    "h100": "Hopper",
    "h200": "Hopper",
    "b200": "Blackwell",
    "rtx5090": "RTX Blackwell",
    "mi100": "CDNA1",
    "mi250": "CDNA2",
    "mi300": "CDNA3",
}
# For each type: mmasim's name, and the scheme that has it under MX scales.
TYPES = {
    "float32": ("f32", None),
    "tf32": ("tf32", None),
    "float16": ("f16", None),
    "bfloat16": ("bf16", None),
    "float8_e4m3fn": ("e4m3", "mxfp8"),
    "float8_e5m2": ("e5m2", "mxfp8-e5m2"),
    "float6_e2m3fn": ("e2m3", "mxfp6"),
    "float6_e3m2fn": ("e3m2", "mxfp6-e3m2"),
    "float4_e2m1fn": ("e2m1", "mxfp4"),
    "float8_e4m3fnuz": ("fp8", None),
    "float8_e5m2fnuz": ("bf8", None),
}
UNITS = [unit for unit in nc.matrix_units() if unit.chip != "exact"]
SIDE = 64


def simulators(vendor):
    # mmasim compiles C++ when it imports its float32 and float64 units, which are not used here.
    sys.modules.setdefault("mmasim.arithmetic.fma", ModuleType("fma"))
    return importlib.import_module(f"mmasim.{vendor}.sim")


def nvidia_peer(unit, a, b):
    """The instruction, which has a `k`."""
    sim, architecture = simulators("nv_ptx"), ARCHITECTURES[unit.chip]
    d = TYPES[unit.accumulator][0]
    k = {"f16": 16, "bf16": 16, "tf32": 8}.get(a, 32)
    if unit.block_scale:
        scale = {"float8_e8m0fnu": "ue8m0", "float8_e4m3fn": "ue4m3"}[unit.block_scale[0]]
        kind = "k64.kind::mxf4nvf4" if a == b == "e2m1" else "k32.kind::mxf8f6f4"
        name = f"{kind}.block{unit.block_scale[1]}.f32.{a}.{b}"
        if unit.instruction == "mma":
            return sim.MMABlockScale(architecture, f"m16n8{name}.f32.{scale}")
        return sim.TCGen05MMABlockScale(architecture, f"m128n8{name}.{scale}")
    if unit.instruction == "wgmma":
        return sim.WGMMA(architecture, f"m64n8k{k}.{d}.{a}.{b}")
    if unit.instruction == "tcgen05":
        kind = {8: "tf32", 16: "f16", 32: "f8f6f4"}[k]
        return sim.TCGen05MMA(architecture, f"m64n8k{k}.kind::{kind}.{d}.{a}.{b}")
    shape = {"v100": "m8n8k4", "t4": "m16n8k8"}.get(unit.chip, f"m16n8k{k}")
    if (unit.instruction, a) == ("wmma", "tf32"):
        shape = "m16n8k4"
    if (unit.chip, k) == ("rtx5090", 32):
        shape += ".kind::f8f6f4"
    return sim.MMA(architecture, f"{shape}.{d}.{a}.{b}.{d}")


def amd_peer(unit, a, b):
    if unit.chip == "mi300":
        names = {"tf32": "32x32x4_xf32", "f16": "32x32x8_f16", "bf16": "32x32x8_bf16"}
        name = names.get(a, f"32x32x16_{a}_{b}")
    elif a == "f16":
        name = "32x32x4f16"
    else:
        name = (
            "32x32x4bf16_1k"
            if (unit.chip, unit.instruction) == ("mi250", "mfma")
            else "32x32x2bf16"
        )
    return simulators("amd").MFMA(ARCHITECTURES[unit.chip], f"f32_{name}")


class SplitPeer:
    """mmasim lacks FP8 `mma.sync` on these chips, so this restates our own two halves.

    It checks only the f16 instruction that each half becomes.
    """

    k = 32

    def __init__(self, unit):
        self.half = nvidia_peer(unit, "f16", "f16")

    def __call__(self, a, b, c):
        total = torch.zeros_like(c)
        for half in torch.arange(32) % 4 < 2, torch.arange(32) % 4 >= 2:
            total = self.half(a.half()[:, half], b.half()[half], total)
        return total + c


def as_tensor(array, in_pairs=False):
    """As mmasim takes it."""
    if in_pairs:
        return torch.from_numpy(bits(array)[:, ::2] << 4 | bits(array)[:, 1::2])
    if array.dtype.name.startswith(("float4", "float6")):
        return torch.from_numpy(bits(array) << (2 if array.dtype == ml_dtypes.float4_e2m1fn else 0))
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def edge_scales(rng, unit, depth):
    name, length = unit.block_scale
    shape = SIDE, depth // length
    if name == "float8_e4m3fn":
        return rng.integers(0, 256, shape, np.uint8).view(name)
    sizes = rng.choice([0, 52, 60, 127, 127, 186, 250], (SIDE, 1))
    spread = rng.choice([1, 6, 30], (SIDE, 1))
    return np.minimum(sizes + rng.integers(0, spread, shape), 255).astype(np.uint8).view(name)


def with_scales(unit, elements, scales, axis):
    is_nvfp4 = scales.dtype == ml_dtypes.float8_e4m3fn
    return nc.Quantized.from_parts(
        "nvfp4" if is_nvfp4 else TYPES[elements.dtype.name][1],
        elements,
        scales,
        tensor_scale=1 if is_nvfp4 else None,
        block=unit.block_scale[1],
        axis=axis,
    )


def peer_for(unit, types):
    if unit.algorithm == "split":
        return SplitPeer(unit)
    names = [TYPES[name][0] for name in types]
    return (amd_peer if unit.chip.startswith("mi") else nvidia_peer)(unit, *names)


def dtype_of(name):
    return np.dtype("float32" if name == "tf32" else name)


def compare_edges(unit, types, steps, rng):
    peer = peer_for(unit, types)
    depth = steps * peer.k
    drops = rng.integers(6, 14, depth) * (rng.random(depth) < 0.8)
    elements = [edge_rows(rng, dtype_of(name), SIDE, depth, drops) for name in types]
    scales = [edge_scales(rng, unit, depth) for _ in types] if unit.block_scale else []
    values = [
        with_scales(unit, *pair, -1).dequantize() for pair in zip(elements, scales, strict=False)
    ]
    c = edge_addends(rng, unit.accumulator, *(values or elements))
    if "float8_e5m2fnuz" in types:
        # mmasim can drop a NaN or infinite c here, as if it were small.
        c[~np.isfinite(c)] = 1
    compare(unit, peer, *elements, scales, c)


def compare_ladder(unit, top, rng):
    """Its largest product is 2^top. At the bottom of the accumulator, that shows `min_exponent`."""
    name = next((name for name in unit.inputs if "e5m2" in name), unit.inputs[0])
    peer, tie = peer_for(unit, [name, name]), unit.result_bits + 1
    elements, scales = [], []
    for own_top, own_tie in (top // 2, tie // 2), (top - top // 2, tie - tie // 2):
        values = np.zeros((SIDE, peer.k))
        if not unit.block_scale:
            length = unit.products_per_step
            values[:, :length] = ladder_rows(rng, SIDE, length, own_top, own_tie)
        elif unit.algorithm == "aligned":
            values = ladder_rows(rng, SIDE, peer.k, 6, own_tie)
            scales.append(np.full((SIDE, 1), 2.0 ** (own_top - 6)).astype(unit.block_scale[0]))
        else:
            # FP4 is too narrow, so the ladder is in the scales.
            length = unit.block_scale[1]
            rungs = ladder_rows(rng, SIDE, peer.k // length, own_top, own_tie)
            values[:, ::length] = np.sign(rungs)
            scales.append(np.where(rungs, abs(rungs), 1).astype(unit.block_scale[0]))
        elements.append(values.astype(dtype_of(name)))
    c = rng.choice([0, 0, 2.0**top], (SIDE, SIDE)).astype(unit.accumulator)
    compare(unit, peer, *elements, scales, c)


def compare(unit, peer, a, b, scales, c):
    steps = a.shape[1] // peer.k
    operands = [a, b.T]
    if scales:
        operands = [with_scales(unit, a, scales[0], -1), with_scales(unit, b.T, scales[1].T, -2)]
    expected = torch.from_numpy(c.copy())
    for step in range(steps):
        a_part, b_part = (as_tensor(np.hsplit(x, steps)[step], peer.k == 64) for x in (a, b))
        factors = [as_tensor(np.hsplit(x, steps)[step]) for x in scales]
        factors[1:] = [factor.T for factor in factors[1:]]
        expected = peer(a_part, b_part.T, expected, *factors)
    expected = expected.numpy()
    actual = nc.matmul(
        *operands, c=c, chip=unit.chip, instruction=unit.instruction, accumulator=unit.accumulator
    )
    if unit.chip.startswith("mi") or unit.algorithm == "split":
        # The peer's NaN has no defined payload.
        bits(expected)[np.isnan(expected)] = np.iinfo(f"i{c.itemsize}").max
    np.testing.assert_array_equal(bits(actual), bits(expected), f"{a.dtype} by {b.dtype}")


def name_of(unit):
    fields = (
        unit.chip,
        unit.instruction,
        unit.inputs[0],
        unit.accumulator,
        *(unit.block_scale or ()),
    )
    return "-".join(map(str, fields))


@pytest.mark.parametrize("unit", UNITS, ids=name_of)
def test_a_unit_equals_mmasim(unit):
    rng = np.random.default_rng(list(name_of(unit).encode()))
    pairs = [(a, b) for a in unit.inputs for b in unit.inputs]
    for index in range(max(len(pairs), 4)):
        compare_edges(unit, pairs[index % len(pairs)], 1 + index % 2, rng)
    for top in 12, -25 if unit.accumulator == "float16" else -149:
        compare_ladder(unit, top, rng)

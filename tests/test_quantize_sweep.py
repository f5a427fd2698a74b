"""Whatever exits 0 must load in transformers and compute the right thing, in every family.

`pytest -m sweep` tries them all. The ordinary run has one family for each rule about loaders.
"""

import shutil
import subprocess

import pytest
from models import distance
from tiny_models import FAMILIES, Family

# transformers treats the schemes of a group alike, so they are refused together.
GROUPS = [["fp8", "mxfp8"], ["fp8-tensor", "fp8-block"], ["int4", "mxfp4", "nvfp4"], ["int8"]]

# The config must single out some layers, under the loader's names for them.
MIX = ["--layer", "*{layers,layer,h}.1.*=mxfp8", "--keep", "*{layers,layer,h}.2.*"]

ONE_FOR_EACH_RULE = [
    "axk2",
    "ctrl",
    "ergo",
    "hy_v4",
    "modernvbert",
    "nemotron_h_omni",
    "nomic_bert",
    "olmo_hybrid",
    "unlimited_ocr",
    "zamba2",
]


class Trial:
    def __init__(self, command, family, source):
        self.command, self.family, self.folder = command, family, source.parent
        # A family that needs inputs of its own, such as sound, is only loaded.
        try:
            output = family.run(source).output
            self.runs = bool(output.isfinite().all() and output.norm() > 0)
        except Exception:
            self.runs = False

    def quantize(self, source, scheme, *flags):
        """The output's folder, or None if the command refuses."""
        target = self.folder / f"{source.name}-{scheme}-{len(flags)}"
        arguments = [self.command.path, "quantize", source, target, "--to", scheme, *flags]
        done = subprocess.run(arguments, capture_output=True, text=True)
        assert done.returncode in {0, 1}, done.stderr
        return target if done.returncode == 0 else None

    def quantize_in_disguise(self, source, scheme):
        """The same, without the refusals that go by the family's name."""
        disguised = shutil.copytree(source, self.folder / "disguised", dirs_exist_ok=True)
        replace_in_config(disguised, '"model_type"', '"hidden_type"')
        if target := self.quantize(disguised, scheme):
            replace_in_config(target, '"hidden_type"', '"model_type"')
        return target

    def fault(self, quantized):
        """What is wrong with the loaded model, beside one whose weights were decoded first."""
        try:
            actual = self.family.run(quantized, self.runs)
        except Exception as error:
            return f"{type(error).__name__}: {str(error)[:200]}"
        if actual.complaints:
            return f"the loader complains of {sorted(actual.complaints)[:3]}"
        if not self.runs:
            return None
        decoded = quantized.with_name(f"{quantized.name}-decoded")
        self.command.run("dequantize", quantized, decoded)
        expected = self.family.run(decoded)
        for name, matrix in expected.matrices.items():
            held = actual.matrices.get(name)
            if held is None or held.shape != matrix.shape or distance(matrix, held) > 0.02:
                return f"{name} is not the decoded matrix"
        # A speech model also decides its output's length.
        if actual.output.shape != expected.output.shape:
            return None
        # FP8 activations move some random models this far. Unrelated outputs lie 1.4 apart.
        if (apart := distance(expected.output, actual.output)) > 0.7:
            return f"the outputs lie {apart:.2f} apart"
        return None


def replace_in_config(folder, old, new):
    config = folder / "config.json"
    config.write_text(config.read_text().replace(old, new))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in ONE_FOR_EACH_RULE else pytest.mark.sweep)
        for name in FAMILIES
    ],
)
def test_a_family_is_right_or_must_be_refused(command, name, tmp_path):
    family, source = Family(name), tmp_path / "source"
    try:
        family.save(source)
        assert not family.run(source, forward=False).complaints
    except Exception as error:
        if name in ONE_FOR_EACH_RULE:
            raise
        pytest.skip(f"no small model loads: {type(error).__name__}: {str(error)[:80]}")

    trial, problems = Trial(command, family, source), []
    assert trial.runs or name not in ONE_FOR_EACH_RULE
    for schemes in GROUPS:
        forced = {}
        for scheme in schemes:
            if quantized := trial.quantize(source, scheme):
                if fault := trial.fault(quantized):
                    problems.append(f"{scheme}: {fault}")
            elif quantized := trial.quantize_in_disguise(source, scheme):
                forced[scheme] = trial.fault(quantized)
        if trial.runs and forced and not any(forced.values()):
            problems.append(f"{list(forced)}: refused, but would load")
    if (mixed := trial.quantize(source, "fp8", *MIX)) and (fault := trial.fault(mixed)):
        problems.append(f"a mix: {fault}")
    assert not problems, " | ".join(problems)
    shutil.rmtree(tmp_path)

"""The package in a process: imports, threads, forks, pickles, signals, stubs and docs."""

import ast
import doctest
import graphlib
import multiprocessing
import pickle
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import narrowcast as nc

ROOT = Path(__file__).parent.parent
TEXTS = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
PAGES = {name: text for name, text in sorted(TEXTS.items()) if "```pycon" in text}


def test_torch_is_not_imported(python):
    work = "nc.quantize(nc.cast([1.0], 'bf16'), 'mxfp4').dequantize(); nc.limits('e5m2')"
    python("-c", f"import sys, narrowcast as nc; {work}; assert 'torch' not in sys.modules")


def test_imports_point_one_way():
    root = Path(nc.__file__).parent
    imports = {}
    for file in root.rglob("*.py"):
        module = file.parent if file.stem == "__init__" else file.with_suffix("")
        imports[module] = set()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                names = [node.module] if node.module else [each.name for each in node.names]
                package = file.parents[node.level - 1]
                imports[module] |= {package.joinpath(*name.split(".")) for name in names}
    assert root / "_convert" in imports[root]
    graphlib.TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("module", [nc, nc.checkpoint, nc.ggml])
def test_a_module_has_no_public_name_but_those_that_it_lists(module):
    public = {name for name in dir(module) if not name.startswith("_")}
    assert public == set(module.__all__) - {"__version__"}


def test_the_gil_is_released():
    """With switching all but off, this thread can resume only if the call lets go of the GIL."""
    source, out, state = np.ones(1 << 24, np.int32), np.empty(1 << 24, np.float16), []

    def work():
        nc.cast(source, "float16", out=out, threads=1)
        state.append("finished")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        state.append("resumed")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert state == ["resumed", "finished"]


def parallel_work(size):
    values = np.full(size, 3.0, np.float32)
    return float(nc.cast(values, "e5m2")[-1]), float(nc.quantize(values, "mxfp4").dequantize()[-1])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_threads():
    assert parallel_work(1 << 21) == (3, 3)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(parallel_work, [1 << 21] * 2).get(60) == [(3, 3)] * 2


def test_everything_pickles():
    def copy(item):
        return pickle.loads(pickle.dumps(item))

    types = [nc.DataType("int8xvscalex4"), nc.DataType(), nc.Format(2, 2, 1), nc.TypeCode.BOOL]
    for item in [*types, nc.limits("fp4"), nc.ptx.PtxType("mine", 4), nc.cast]:
        assert copy(item) == item
    assert copy(nc.ptx.f32) is nc.ptx.f32
    quantized = nc.quantize(np.arange(40.0), "nvfp4")
    np.testing.assert_array_equal(copy(quantized).dequantize(), quantized.dequantize())


@pytest.mark.parametrize("verb", ["cast", "inspect"])
def test_ctrl_c_stops_the_installed_command(command, huge, tmp_path, verb):
    rest = [tmp_path / "out.safetensors", "--to", "fp4"] if verb == "cast" else ["--stats"]
    rest += ["--threads", "1"]
    with subprocess.Popen([command.path, verb, huge, *rest], stderr=subprocess.PIPE) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) in (130, -signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert list(tmp_path.iterdir()) == [huge]


def test_the_stubs_match_the_module(python, tmp_path):
    assert (Path(nc.__file__).parent / "py.typed").exists()
    python("-m", "mypy.stubtest", "narrowcast._native", cwd=tmp_path)


@pytest.mark.parametrize("name", PAGES)
def test_the_examples_in_the_docs(tmp_path, monkeypatch, name):
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGES[name], re.DOTALL))
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(examples, {}, name, None, 0)
    assert doctest.DocTestRunner().run(test) == (0, PAGES[name].count("\n>>> "))


def test_the_example_in_the_packages_docstring():
    assert doctest.testmod(nc) == (0, 2)

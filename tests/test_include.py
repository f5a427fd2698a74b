"""The C++ headers in the installed package."""

import subprocess
from pathlib import Path

import ml_dtypes

import narrowcast as nc

PROGRAM = """
#include <narrowcast.cuh>
int main() { return narrowcast::float8_e4m3fn(0.3f).raw(); }
"""


def test_a_program_compiles_against_the_package(tmp_path):
    compile = ["g++", "-std=c++17", "-I", nc.get_include(), "-x", "c++", "-", "-o", "program"]
    subprocess.run(compile, input=PROGRAM, text=True, cwd=tmp_path, check=True)
    code = subprocess.run(tmp_path / "program").returncode
    assert code == ml_dtypes.float8_e4m3fn(0.3).view("uint8")


def test_the_package_has_every_header():
    def contents(folder):
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}

    repository = Path(__file__).parents[1] / "crates/narrowcast-cuda/include"
    assert contents(nc.get_include()) == contents(repository)

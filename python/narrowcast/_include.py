"""The C++ headers that come with the package."""

from pathlib import Path


def get_include() -> str:
    """The folder of `narrowcast.cuh` and `narrowcast_cutlass.cuh`, for a compiler's `-I`."""
    return str(Path(__file__).with_name("include"))

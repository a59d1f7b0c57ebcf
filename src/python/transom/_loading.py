"""Loads the extension on top of the MPI library that mpi4py has loaded."""

import ctypes
import importlib
import os
from importlib import resources

from mpi4py import MPI

_REBUILD = (
    "Build it again from source in this environment, with "
    "`pip install --force-reinstall --no-deps --no-cache-dir` and the checkout or its git URL"
)


def load_extension() -> None:
    """Raises ImportError, and never aborts, if the extension cannot run on that MPI."""
    built_for = resources.files("transom").joinpath("mpi_family.txt").read_text()
    vendor, version = MPI.get_vendor()
    running = f"{vendor} {'.'.join(map(str, version))}"
    # This gives the extension MPI's symbols, and lets it find MPI's progress hook.
    symbols = ctypes.CDLL(MPI.__file__, os.RTLD_NOW | os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    family = "Open MPI" if hasattr(symbols, "ompi_mpi_comm_world") else "MPICH"
    # MPI 5's standard ABI has small numbers for its predefined handles, and MPICH has large ones.
    if family == "MPICH" and MPI.COMM_NULL.handle < 0x1000:
        family = "standard ABI"
    if family != built_for:
        package = built_for.lower().replace(" ", "")
        raise ImportError(
            f"transom was built for the {built_for} family, but mpi4py runs on {running}, of the "
            f"{family} family, and the two are not binary compatible. {_REBUILD}. Or give mpi4py "
            f"an MPI of the {built_for} family, such as PyPI's `{package}`"
        )
    try:
        importlib.import_module("transom._core")
    except ImportError as error:
        raise ImportError(
            f"transom cannot be loaded with {running}: {error}. {_REBUILD}"
        ) from error

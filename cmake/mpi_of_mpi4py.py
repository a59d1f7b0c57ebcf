"""Prints the family and the file of mpi4py's MPI library, as a CMake list. MPI is not started."""

import ctypes

import mpi4py

mpi4py.rc(initialize=False, finalize=False)
from mpi4py import MPI


class DlInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


symbols = ctypes.CDLL(MPI.__file__)
found = DlInfo()
symbols.dladdr(symbols.PMPI_Get_version, ctypes.byref(found))
family = "Open MPI" if hasattr(symbols, "ompi_mpi_comm_world") else "MPICH"
print(family, found.file.decode(), sep=";", end="")

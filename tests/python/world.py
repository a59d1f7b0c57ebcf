"""This rank's place in the job."""

import os

import pytest
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
right, left = (rank + 1) % size, (rank - 1) % size

needs_peer = pytest.mark.skipif(size == 1, reason="it needs two ranks")
is_checked = os.environ.get("TRANSOM_CHECK") == "1"

"""Heat diffuses in a periodic box. The cells that need no ghosts are updated while the halo is on
its way. A product of sines keeps its shape, and decays by a known factor in each step."""

import sys

import numpy as np
import transom
from mpi4py import MPI
from numpy.typing import NDArray

N = 24  # cells along each axis, on each rank
RATE = 0.125
STEPS = 50

Field = NDArray[np.float64]
Cells = tuple[slice, ...]

OWNED = (slice(1, N + 1),) * 3
INNER = (slice(2, N),) * 3
OUTER = [
    (*OWNED[:axis], slice(layer, layer + 1), *OWNED[axis + 1 :])
    for axis in range(3)
    for layer in (1, N)
]


def diffuse(result: Field, u: Field, cells: Cells) -> None:
    change = -6 * u[cells]
    for axis, along in enumerate(cells):
        for step in (-1, 1):
            moved = slice(along.start + step, along.stop + step)
            change += u[(*cells[:axis], moved, *cells[axis + 1 :])]
    result[cells] = u[cells] + RATE * change


def main() -> bool:
    area = transom.WindowArea(MPI.COMM_WORLD)
    dma = transom.Engine(area)
    grid = transom.Grid(MPI.Compute_dims(area.size, 3), N, width=1, periodic=True, faces_only=True)
    halo = transom.Halo(dma, grid)

    x, y, z = (
        np.sin(2 * np.pi * (block + np.arange(1, N + 1) / N) / blocks)
        for block, blocks in zip(grid.coordinates(area.rank), grid.ranks)
    )
    initial = np.einsum("i,j,k->ijk", x, y, z)
    u: Field = np.pad(initial, 1)
    following = np.zeros_like(u)

    for _ in range(STEPS):
        halo.start(u)
        diffuse(following, u, INNER)
        halo.finish()
        for face in OUTER:
            diffuse(following, u, face)
        u, following = following, u

    decay = 1 - sum(2 * RATE * (1 - np.cos(2 * np.pi / blocks / N)) for blocks in grid.ranks)
    is_right = bool(np.abs(u[OWNED] - initial * decay**STEPS).sum() < 1e-9)
    print(f"heat on rank {area.rank}: {'right' if is_right else 'WRONG'}")
    return is_right


if __name__ == "__main__":
    sys.exit(0 if main() else 1)

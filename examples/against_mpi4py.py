"""Times Transom against the best ways of mpi4py alone, on two ranks, and checks all their answers.

    mpiexec -n 2 python against_mpi4py.py [TURNS]

The ways of one task take turns, and each figure is the median of its turns.
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import transom
from mpi4py import MPI

Way = Callable[[int], None]  # does the task that many times

TURNS = int(sys.argv[1]) if len(sys.argv) > 1 else 21
comm = MPI.COMM_WORLD
rank, peer = comm.rank, 1 - comm.rank


def compare(task: str, repeats: int, ways: dict[str, Way], check: Callable[[Way], bool]) -> None:
    times: dict[str, list[float]] = {name: [] for name in ways}
    for name, way in ways.items():
        if not check(way):
            raise RuntimeError(f"{name} is wrong for {task}")
    for _ in range(TURNS):
        for name, way in ways.items():
            comm.Barrier()
            start = time.perf_counter()
            way(repeats)
            times[name].append(comm.allreduce(time.perf_counter() - start, MPI.MAX) / repeats)
    medians = {name: 1e6 * statistics.median(turns) for name, turns in times.items()}
    best = min(median for name, median in medians.items() if name != "Transom")
    figures = ", ".join(f"{name} {median:.2f} us" for name, median in medians.items())
    if rank == 0:
        print(f"{task}: {best / medians['Transom']:.2f}x ({figures})", flush=True)


def ping_pong(area: transom.WindowArea, dma: transom.Engine) -> None:
    inbox, arrived = area.allocate(1), area.signal()
    far, message, got = inbox.on(peer), np.array([rank + 1.0]), inbox.array
    count = 0

    def signalled(repeats: int) -> None:
        nonlocal count
        for count in range(count + 1, count + 1 + repeats):
            if rank == 0:
                dma.put(far, message, signal=arrived)
                dma.wait(arrived, count)
            else:
                dma.wait(arrived, count)
                dma.put(far, message, signal=arrived)

    def two_sided(repeats: int, sent: object, room: object) -> None:
        for _ in range(repeats):
            if rank == 0:
                comm.Send(sent, peer)
                comm.Recv(room, peer)
            else:
                comm.Recv(room, peer)
                comm.Send(sent, peer)

    def check(way: Way) -> bool:
        got[0] = 0
        dma.fence()
        way(1)
        return bool(got[0] == peer + 1)

    typed = [[MPI.buffer(one), MPI.DOUBLE] for one in (message, got)]
    ways: dict[str, Way] = {
        "Transom": signalled,
        "arrays": lambda repeats: two_sided(repeats, message, got),
        "typed buffers": lambda repeats: two_sided(repeats, *typed),
    }
    compare("8 B round trip", 5000, ways, check)


def halo(dma: transom.Engine, n: int) -> None:
    """A periodic grid, split along its last axis. The other two wrap around on each rank."""
    grid = transom.Grid(ranks=(1, 1, 2), interior=(n, n, n), width=1, periodic=True)
    plan = transom.Halo(dma, grid)
    u = np.zeros(grid.extents())
    sent, room = np.empty((2, n, n)), np.empty((2, n, n))
    outer, ghosts = u[1:-1, 1:-1, 1 : n + 1 : n - 1], u[1:-1, 1:-1, :: -(n + 1)]
    outer, ghosts = np.moveaxis(outer, 2, 0), np.moveaxis(ghosts, 2, 0)
    wraps = [
        (u[1:-1, 0], u[1:-1, n]),
        (u[1:-1, -1], u[1:-1, 1]),
        (u[0], u[n]),
        (u[-1], u[1]),
    ]
    datatypes = [
        MPI.DOUBLE.Create_subarray(u.shape, (n, n, 1), (1, 1, layer)).Commit()
        for layer in (1, n + 1, n, 0)
    ]
    layers = [[u, 1, datatype] for datatype in datatypes]

    def planned(repeats: int) -> None:
        for _ in range(repeats):
            plan.exchange(u)

    def by_slices(repeats: int) -> None:  # both faces go to one rank, so they share a message
        for _ in range(repeats):
            sent[...] = outer
            comm.Sendrecv(sent, peer, 0, room, peer)
            ghosts[...] = room
            for to, source in wraps:
                to[...] = source

    def by_datatypes(repeats: int) -> None:
        for _ in range(repeats):
            comm.Sendrecv(layers[0], peer, 0, layers[1], peer)
            comm.Sendrecv(layers[2], peer, 0, layers[3], peer)
            for to, source in wraps:
                to[...] = source

    def check(way: Way) -> bool:
        whole = np.pad(np.arange(2.0 * n**3).reshape(n, n, 2 * n), 1, "wrap")
        expected = whole[:, :, rank * n : rank * n + n + 2]
        u[...] = np.pad(expected[1:-1, 1:-1, 1:-1], 1)
        way(1)
        return np.array_equal(u, expected)

    ways = {"Transom": planned, "slices": by_slices, "datatypes": by_datatypes}
    compare(f"halo of {n}^3", 30000 // n**2 * 4, dict(ways), check)
    for datatype in datatypes:
        datatype.Free()


def updates(area: transom.WindowArea, dma: transom.Engine, count: int, cells: int) -> None:
    table = transom.DistributedArray(area, 2 * cells, np.int64)
    lists = [np.random.default_rng(one).integers(0, 2 * cells, count) for one in range(2)]
    indices, values, own = lists[rank], np.ones(count, np.int64), table.local()
    counts = np.empty(2, np.int64)

    def accumulated(repeats: int) -> None:
        for _ in range(repeats):
            dma.accumulate(table.select(indices), values, transom.Op.sum)
            dma.fence()

    def by_sorting(repeats: int) -> None:
        for _ in range(repeats):
            owners = (indices // cells).astype(np.uint8)  # which NumPy sorts by counting
            order = np.argsort(owners, kind="stable")
            pairs = np.empty((count, 2), np.int64)
            pairs[:, 0], pairs[:, 1] = indices.take(order), values.take(order)
            sizes = 2 * np.bincount(owners, minlength=2)
            comm.Alltoall(sizes, counts)
            got = np.empty(counts.sum(), np.int64)
            comm.Alltoallv([pairs, sizes], [got, counts])
            np.add.at(own, got[::2] - rank * cells, got[1::2])

    def check(way: Way) -> bool:
        own[:] = 0
        dma.fence()
        way(1)
        expected = np.bincount(np.concatenate(lists), minlength=2 * cells)
        return np.array_equal(own, expected[table.block(rank).slices])

    compare(f"{count} updates", 200, {"Transom": accumulated, "sorting": by_sorting}, check)


if __name__ == "__main__":
    if comm.size != 2:
        sys.exit("run it on two ranks")
    with transom.WindowArea(comm) as world:
        engine = transom.Engine(world)
        ping_pong(world, engine)
        halo(engine, 16)
        halo(engine, 64)
        updates(world, engine, 4096, 1 << 16)

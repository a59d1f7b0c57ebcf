"""Jobs that end in different ways. The argument names one, and `run` has what it must print."""

import contextlib
import os
import signal
import sys
import threading
import time

import numpy as np
import transom
from mpi4py import MPI

rank = MPI.COMM_WORLD.rank
way = sys.argv[1]
if way == "raises_at_once" and rank == 1:
    raise KeyError("the cause")

area = transom.WindowArea(MPI.COMM_WORLD, progress_thread=way.endswith("thread") or None)
dma, never, inbox = transom.Engine(area), area.signal(), area.allocate(1 << 16)
exposed = area.expose(np.full(4, rank + 1.0))
halo = transom.Halo(dma, transom.Grid([area.size], 4, width=1, periodic=True))
halo.start(np.zeros(6))
dma.put(inbox.on(1 - rank), np.ones(1 << 16))


def wait_on_a_daemon_thread():
    def wait():
        try:
            transom.Engine(area).wait(never, 1)
        except transom.InvalidState as error:
            print(error, flush=True)

    threading.Thread(target=wait, daemon=True).start()
    time.sleep(0.2)


if way == "raises":
    with area:
        if rank == 1:
            raise KeyError("the cause")
        MPI.COMM_WORLD.Barrier()
elif way == "ctrl_c":
    if rank == 1:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        dma.wait(never, 1)
    time.sleep(1000)
elif way == "thread_raises":
    if rank == 1:
        threading.Thread(target={}.pop, args=["the cause"]).start()
    dma.wait(never, 1)
elif way == "ctrl_c_in_get":  # whose target is outside MPI
    dma.fence()
    if rank == 1:
        time.sleep(0.3)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        dma.get(np.zeros(16), inbox.on(0)[:16]).wait()
    time.sleep(1000)
elif way.startswith("gives_up"):  # a collective, to which the other rank comes late
    collective = area.close if way.endswith("close") else lambda: dma.all_reduce(inbox, "sum")
    dma.fence()
    if rank == 1:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with contextlib.suppress(KeyboardInterrupt):
            collective()
        MPI.COMM_WORLD.send(None, 0)
    else:
        MPI.COMM_WORLD.recv(source=1)
        collective()
elif way == "exits":
    np.ones((200, 200)) @ np.ones((200, 200))  # which leaves the threads of BLAS behind
    if rank == 1:
        sys.exit(3)
    dma.wait(never, 1)
elif way.startswith("leaves"):
    wait_on_a_daemon_thread()
    if rank == 0:
        time.sleep(0.3)
        out = np.zeros(4)
        dma.get(out, exposed.on(1)).wait()
        print("got", out.sum())
elif way.startswith("finalizes"):
    wait_on_a_daemon_thread()
    MPI.Finalize()
    assert inbox.array.sum() == 1 << 16
    for call in (dma.fence, halo.finish, lambda: transom.WindowArea(MPI.COMM_WORLD)):
        try:
            call()
            sys.exit("a call worked after MPI.Finalize")
        except transom.InvalidState:
            pass
    del halo, exposed, area, dma, never, inbox

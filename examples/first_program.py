import numpy as np
import transom
from mpi4py import MPI

area = transom.WindowArea(MPI.COMM_WORLD)
inbox = area.allocate(1024, np.float64)

dma = transom.Engine(area)
dma.put(inbox.on((area.rank + 1) % area.size), np.full(1024, float(area.rank)))
dma.fence()

print(f"rank {area.rank} got {inbox.array[0]:g}")
assert (inbox.array == (area.rank - 1) % area.size).all()

import weakref

import numpy as np
import pytest
import simulator
import transom
from numpy.testing import assert_array_equal
from simulator import DeviceArray, Stream
from world import left, rank, right, size

on_simulator = pytest.mark.skipif(not simulator.runtime, reason="it needs the CUDA simulator")


def numbers_of(owner):
    return np.arange(12.0).reshape(3, 4) + 100 * owner


@pytest.fixture(scope="module")
def gpu(area):
    with transom.DeviceWindowArea(area) as made:
        yield made


@pytest.mark.skipif(bool(simulator.runtime), reason="the simulator is a device")
def test_without_a_gpu_every_rank_is_told(area):
    with pytest.raises(transom.CudaError, match="GPU|driver" if transom.has_cuda else "without"):
        transom.DeviceWindowArea(area)


@on_simulator
@pytest.mark.parametrize("wrap", [lambda array: array, transom.view])
def test_arrays_come_and_go_in_stream_order(gpu, wrap):
    producing, consuming = Stream(), Stream()
    dma = transom.StreamEngine(gpu, Stream())
    inbox, arrived = gpu.allocate((4, 3)), gpu.signal()
    dma.put(inbox.on(right), wrap(DeviceArray.of(numbers_of(rank), producing).T), signal=arrived)
    dma.wait(arrived, 1)
    assert_array_equal(DeviceArray.from_dlpack(inbox, consuming).get(), numbers_of(left).T)
    dma.fence()
    dma.synchronize()


@on_simulator
def test_a_device_array_lives_until_the_stream_has_passed(gpu):
    stream = Stream()
    dma, inbox = transom.StreamEngine(gpu, stream), gpu.allocate((3, 4))
    source = DeviceArray.of(numbers_of(rank), stream)
    alive = weakref.ref(source)
    dma.put(inbox.on(right), source)
    del source
    dma.fence()
    assert alive() is not None
    rows = np.zeros((2, 4))
    dma.copy(rows, inbox.view()[[2, 0]])
    dma.flush()
    assert alive() is None
    assert_array_equal(rows, numbers_of(left)[[2, 0]])


@on_simulator
def test_a_halo_exchanges_device_arrays(gpu):
    stream = Stream()
    dma = transom.StreamEngine(gpu, stream)
    halo = transom.Halo(dma, transom.Grid((size, 1), (1, 4), width=(1, 0), periodic=True))
    field = DeviceArray.of(numbers_of(rank), Stream())
    temporary = DeviceArray.of(numbers_of(rank), stream)
    alive = weakref.ref(temporary)
    halo.exchange(field, temporary)
    del temporary
    assert alive() is not None
    field.stream = stream
    assert_array_equal(field.get(), [numbers_of(owner)[1] for owner in (left, rank, right)])
    dma.synchronize()
    assert alive() is None


@on_simulator
def test_a_stream_accumulates(gpu):
    stream = Stream()
    dma, sums = transom.StreamEngine(gpu, stream), gpu.allocate((3, 4))
    dma.accumulate(sums.on(0), DeviceArray.of(numbers_of(rank), stream), transom.Op.sum)
    dma.fence()
    expected = sum(map(numbers_of, range(size))) * (rank == 0)
    assert_array_equal(DeviceArray.from_dlpack(sums, stream).get(), expected)


@on_simulator
def test_a_graph_takes_more_requests_than_an_engine_usually_keeps(gpu):
    stream = Stream()
    dma, sums = transom.StreamEngine(gpu, stream), gpu.allocate((3, 4))
    source = DeviceArray.of(numbers_of(rank), stream)
    with stream.capture_and_launch():
        for _ in range(1100):
            dma.accumulate(sums, source, transom.Op.sum)
    assert_array_equal(DeviceArray.from_dlpack(sums, stream).get(), 1100 * numbers_of(rank))


@on_simulator
def test_an_exported_array_outlives_its_area(area):
    stream = Stream()
    with transom.DeviceWindowArea(area) as own:
        buffer = own.allocate((3, 4))
        transom.StreamEngine(own, stream).copy(buffer, numbers_of(rank))
        exported = DeviceArray.from_dlpack(buffer, stream)
    del own, buffer
    assert_array_equal(exported.get(), numbers_of(rank))


@on_simulator
def test_the_host_refuses_device_memory(area, dma, gpu):
    inbox, on_device = area.allocate((3, 4)), gpu.allocate(3)
    with pytest.raises(transom.InvalidArgument, match="StreamEngine"):
        dma.put(inbox.on(right), DeviceArray((3, 4), Stream()))
    with pytest.raises(transom.InvalidArgument, match="from_dlpack"):
        np.asarray(on_device)
    with pytest.raises(transom.InvalidArgument, match="host memory"):
        area.expose(DeviceArray((3, 4), Stream()))

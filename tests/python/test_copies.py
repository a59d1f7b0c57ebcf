import array
import random

import numpy as np
import pytest
import transom
from mpi4py import MPI
from numpy.testing import assert_array_equal
from transom import InvalidArgument, Op
from world import left, needs_peer, rank, right, size

PARTICLE = np.dtype([("x", "f8"), ("id", "i4"), ("z", "c16"), ("tag", "S3")])


def numbered(shape, of=rank, dtype=np.float64):
    return (np.arange(np.prod(shape, dtype=int)).reshape(shape) + 1000 * of).astype(dtype)


def random_key(chance, shape):
    key, has_array = [], False
    for extent in shape:
        kind = chance.choice(["int", "slice", "slice", "array", "mask"])
        if kind in ("array", "mask") and not has_array:
            has_array = True
            picks = chance.sample(range(extent), chance.randint(0, extent))
            signed = [one - extent * chance.randint(0, 1) for one in picks]
            as_array = np.array(signed, chance.choice(["i1", "i4", "i8"]))
            key.append(np.isin(range(extent), picks) if kind == "mask" else as_array)
        elif kind == "int":
            key.append(chance.randrange(-extent, extent))
        else:
            start, stop = (chance.choice([None, chance.randint(-9, 9)]) for _ in range(2))
            key.append(slice(start, stop, chance.choice([None, 1, 2, 3, -1, -2])))
    first = chance.randrange(len(key) + 1)
    if chance.random() < 0.3:
        key[first : chance.randint(first, len(key))] = [...]
    if chance.random() < 0.2:
        key.insert(first, None)
    return tuple(key)


@pytest.mark.parametrize("order", "CF")
def test_views_are_indexed_as_arrays_are(area, dma, order):
    shape = (5, 4, 6)
    buffer = area.allocate(shape, order=order)
    buffer.array[...] = numbered(shape)
    dma.fence()
    chance = random.Random(1)
    keys = [random_key(chance, shape) for _ in range(300)]
    got = [np.empty(buffer.on(right)[key].shape) for key in keys]
    for key, out in zip(keys, got):
        dma.get(out, buffer.on(right)[key])
    dma.fence()
    for key, out in zip(keys, got):
        assert_array_equal(out, numbered(shape, right)[key], repr(key), strict=True)

    model = numbered(shape)
    for step, key in enumerate(keys[:20]):
        model[key] = numbered(model[key].shape, step)
        dma.put(buffer.on(right)[key], numbered(model[key].shape, step))
        dma.fence()
    assert_array_equal(buffer.array, model)


def test_distributed_arrays_are_indexed_as_arrays_are(area, dma):
    shape = (5, 4, 6)
    whole = numbered(shape, 0)
    cells = transom.DistributedArray(area, shape)
    cells.local()[...] = whole[cells.block(rank).slices]
    dma.fence()
    chance = random.Random(rank)
    for key in (random_key(chance, shape) for _ in range(60)):
        out = np.empty(cells[key].shape)
        dma.get(out, cells[key]).wait()
        assert_array_equal(out, whole[key], repr(key), strict=True)


def test_the_design_s_example(area, dma):
    inbox, arrived = area.allocate((6, 6)), area.signal()
    dma.put(inbox.on(right)[1:-1, 0], numbered((8, 5))[::2, 3], signal=arrived)
    dma.wait(arrived, 1)
    assert inbox.array[:, 0].tolist() == [0, *(1000 * left + one for one in (3, 13, 23, 33)), 0]
    assert dma.test(arrived, 1) and not dma.test(arrived, 2)


def test_shapes_may_differ_by_rank(area, dma):
    buffer = area.allocate((rank + 1, 3 - rank % 2), np.int32)
    assert buffer.shape == buffer.array.shape == (rank + 1, 3 - rank % 2)
    assert buffer.on(right).shape == (right + 1, 3 - right % 2)
    dma.put(buffer.on(right)[-1], np.full(3 - right % 2, 7, np.int32))
    dma.fence()
    assert buffer.array.sum() == buffer.array[-1].sum() == 7 * (3 - rank % 2)


def test_views_transpose_and_reshape(area, dma):
    buffer = area.allocate(24)
    dma.put(buffer.on(right).reshape(2, -1, 4).transpose(2, 0, -2), numbered((4, 2, 3)))
    dma.fence()
    assert_array_equal(buffer.array.reshape(2, 3, 4).transpose(2, 0, 1), numbered((4, 2, 3), left))
    assert buffer.on(0).reshape((4, 6)).T.shape == (6, 4)
    assert len(list(buffer.on(0))) == 24


def test_a_get_scatters_through_a_view(area, dma):
    buffer = area.allocate(3)
    buffer.array += [1, 2, 3]
    dma.fence()
    out = np.zeros(5)
    dma.get(transom.view(out)[[4, 0, -3]], buffer.on(right)).wait()
    assert out.tolist() == [2, 0, 3, 0, 1]


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "f2", "g", "c8", ">i4", "S5", "U2", "M8[s]", PARTICLE]
)
def test_any_dtype_is_copied(area, dma, dtype):
    buffer = area.allocate(4, dtype)
    dma.put(buffer.on(right)[::-1], numbered(4, 0, dtype))
    dma.fence()
    assert_array_equal(buffer.array, numbered(4, 0, dtype)[::-1], strict=True)


def test_strides_need_be_no_multiple_of_an_element(area, dma):
    particles = np.zeros((40, 3), PARTICLE)
    particles["z"] = numbered((40, 3)) * (1 + 2j)
    buffer = area.allocate((3, 40), np.complex128)
    dma.accumulate(buffer.on(right).T, particles["z"], Op.sum)
    dma.fence()
    assert_array_equal(buffer.array.T, numbered((40, 3), left) * (1 + 2j))
    dma.get(particles["z"][::-1], buffer.on(rank).T).wait()
    assert_array_equal(particles["z"][::-1], buffer.array.T)
    assert not particles["x"].any() and not particles["id"].any()


class OnlyDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


def test_arrays_come_by_the_buffer_protocol_or_dlpack(area, dma):
    buffer, text = area.allocate(6), area.allocate(2, np.uint8)
    dma.put(buffer.on(right)[:2], array.array("d", [1, 2]))
    dma.put(buffer.on(right)[2:5], OnlyDlpack(np.arange(9.0)[::-3]))
    dma.put(buffer.on(right)[5], np.float64(9))
    dma.put(text.on(right), b"ok")
    dma.fence()
    out, letters = np.zeros((3, 2)), bytearray(2)
    dma.get(OnlyDlpack(out.T), buffer)
    dma.get(letters, text.on(left))
    dma.flush()
    assert out.T.ravel().tolist() == [1, 2, 8, 5, 2, 9] and letters == b"ok"
    assert np.shares_memory(np.from_dlpack(buffer), np.asarray(buffer))


def test_memory_of_dlpack_is_exposed(area, dma):
    own = np.zeros(2)
    if np.from_dlpack(own).flags.writeable:  # from NumPy 2.2 on
        assert np.shares_memory(area.expose(OnlyDlpack(own)).array, own)
    else:
        with pytest.raises(InvalidArgument, match="read-only"):
            area.expose(OnlyDlpack(own))


@pytest.mark.parametrize("order", "CF")
def test_an_exposed_array_is_reached_in_place(area, dma, order):
    own = np.zeros((rank + 1, 3), order=order)
    exposed = area.expose(own)
    dma.put(exposed.on(right)[0], np.array([1.0, 2, 3]))
    dma.fence()
    assert own[0].tolist() == [1, 2, 3] and own.sum() == 6
    assert np.shares_memory(exposed.array, own)
    dma.fence()


def test_atomics(area, dma):
    words, sums = area.allocate(3, np.int32), area.allocate(4)
    ticket = dma.fetch_add(words.on(0)[0], -1)
    held = dma.compare_exchange(words.on(0)[1], 0, rank + 1)
    dma.fence()  # a forced route need not make progress inside plain MPI
    assert sorted(area.comm().allgather(ticket)) == list(range(1 - size, 1))
    assert area.comm().allgather(held).count(0) == 1
    for _ in range(10):
        dma.accumulate_value(sums.on(0)[3], 0.5, Op.sum)
    dma.accumulate(sums.on(0)[[1, 1, 2]], np.ones(3), "sum")
    dma.put_value(words.on(right)[2], 2.0)
    dma.fence()
    assert words.array[2] == 2
    assert sums.array.tolist() == ([0, 2 * size, size, 5 * size] if rank == 0 else [0] * 4)


def test_all_reduce(dma):
    total = size * (size - 1) // 2
    for own, expected in [(rank, total), (rank + 0.5, total + size / 2), (1j, size * 1j)]:
        result = dma.all_reduce(own, Op.sum)
        assert result == expected and type(result) is type(own)
    assert dma.all_reduce(np.float32(rank), MPI.MAX).dtype == np.float32
    values = numbered((3, 4))
    dma.all_reduce(values[:, ::2], Op.min)
    assert_array_equal(values[:, ::2], numbered((3, 4), 0)[:, ::2])
    assert_array_equal(values[:, 1::2], numbered((3, 4))[:, 1::2])


def test_a_heap_s_handle_travels(area, dma):
    block = area.heap().allocate(5, np.int64)
    handles = area.allocate(1, transom.HeapHandle)
    dma.put_value(handles.on(left), block.handle())
    dma.fence()
    dma.put(area.heap().view(handles.array[0], np.int64), np.arange(5) + rank)
    dma.fence()
    assert block.array.tolist() == list(range(left, left + 5))
    assert area.heap().bytes_reserved() - area.heap().bytes_free() == 64
    with pytest.raises(InvalidArgument, match="another type"):
        area.heap().view(handles.array[0])
    with pytest.raises(transom.OutOfMemory):
        area.heap().allocate(1 << 20)


def test_a_peer_s_part_on_this_node_is_an_array(area, dma):
    buffer = area.allocate((2, 3))
    buffer.array[...] = numbered((2, 3))
    dma.fence()
    for peer in area.node_ranks():
        assert_array_equal(buffer.span(peer), numbered((2, 3), peer))


def test_mistakes_are_named(area, dma):
    buffer = area.allocate((4, 3), name="inbox")
    far, words = buffer.on(right), area.allocate(2, np.int32).on(right)
    frozen = np.broadcast_to(np.zeros(3), (4, 3))
    for error, text, call in [
        (ValueError, "float32.*float64", lambda: dma.put(far, np.zeros((4, 3), np.float32))),
        (ValueError, '3x4.*4x3.*"inbox"', lambda: dma.put(far, np.zeros((3, 4)))),
        (InvalidArgument, "destination of get is read-only", lambda: dma.get(frozen, far)),
        (InvalidArgument, "read-only", lambda: dma.get(transom.view(frozen)[0], far[0])),
        (InvalidArgument, "read-only", lambda: dma.all_reduce(frozen, Op.sum)),
        (InvalidArgument, "element is a copy", lambda: dma.get(np.zeros(2)[1], far[0, 0])),
        (TypeError, "no array", lambda: np.asarray(far)),
        (InvalidArgument, "-1 signals", lambda: dma.wait(area.signal(), -1)),
        (InvalidArgument, "Python objects", lambda: dma.put(far, np.zeros((4, 3), object))),
        (InvalidArgument, "up to 8 axes", lambda: dma.put(far, np.zeros((1,) * 9))),
        (TypeError, "given list", lambda: dma.put(far[0], [1.0, 2.0, 3.0])),
        (TypeError, "put_value", lambda: dma.put(far[0, 0], 1.0)),
        (IndexError, "index -5 .* axis 0 with size 4", lambda: far[-5]),
        (InvalidArgument, "index 3 .* axis 1 with size 3", lambda: far[:, [0, 3]]),
        (IndexError, "out of bounds", lambda: far[10**30]),
        (IndexError, "too many", lambda: far[0, 0, 0]),
        (IndexError, "one array", lambda: far[[0], [0]]),
        (IndexError, "float64", lambda: far[1.0]),
        (IndexError, "mask of 2", lambda: far[[True, False]]),
        (InvalidArgument, f"rank {size}", lambda: buffer.on(size)),
        (InvalidArgument, "2.5", lambda: dma.put_value(words[0], 2.5)),
        (InvalidArgument, "4294967296", lambda: dma.fetch_add(words[0], 1 << 32)),
        (InvalidArgument, "one element", lambda: dma.fetch_add(words, 1)),
        (InvalidArgument, "integers", lambda: dma.fetch_add(far[0, 0], 1)),
        (InvalidArgument, "'mean' is no transom.Op", lambda: dma.accumulate(far, frozen, "mean")),
        (InvalidArgument, "contiguous", lambda: area.expose(np.zeros((4, 4))[:, 1])),
        (InvalidArgument, "-1", lambda: area.allocate((2, -1))),
        (InvalidArgument, "-1", lambda: area.signals(-1)),
        (TypeError, "takes a Comm", lambda: transom.WindowArea(0)),
        (TypeError, "takes a WindowArea", lambda: transom.Engine(None)),
    ]:
        with pytest.raises(error, match=text):
            call()
    dma.fence()
    assert not buffer.array.any()


@needs_peer
def test_ranks_must_agree_on_a_dtype(area):
    with pytest.raises(InvalidArgument, match="x: float64.*y: float64"):
        area.allocate(1, [("y" if rank else "x", "f8")])
    with pytest.raises(transom.OutOfMemory):
        area.allocate(1 << 50 if rank else 1)


@needs_peer
def test_one_rank_s_mistake_in_a_collective_reaches_all(area, dma):
    for call, good, bad in [
        (area.expose, np.zeros(4), np.zeros(4)[::2]),
        (area.expose, np.zeros(4), np.broadcast_to(0.0, 1)),
        (area.allocate, 2, 2.5),
        (area.signals, 1, None),
        (lambda shape: transom.DistributedArray(area, shape), 4, "wide"),
        (lambda dtype: transom.Mailbox(dma, dtype), int, object),
        (lambda ghosts: transom.Halo(dma, transom.Mesh([rank], ghosts)), [], [0.5]),
        (lambda values: dma.all_reduce(values, Op.sum), np.zeros(1), [0.0]),
    ]:
        with pytest.raises(transom.PeerError if rank else (TypeError, InvalidArgument)):
            call(good if rank else bad)

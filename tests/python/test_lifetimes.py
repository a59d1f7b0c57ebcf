"""No program can make Transom touch memory that is gone."""

import gc
import random
import signal
import threading
import time
import weakref

import numpy as np
import pytest
import transom
from transom import InvalidState, Op
from world import comm, is_checked, left, needs_peer, rank, right, size


@pytest.fixture(scope="module")
def by_message():
    """An area whose requests use their arrays after the call has returned."""
    with transom.WindowArea(comm, route="message", timeout=60) as area:
        yield area


def test_a_request_keeps_its_temporaries(by_message):
    count = 1 << 16
    dma, inbox = transom.Engine(by_message), by_message.allocate((8, count))
    rows = np.arange(count)
    for row in range(8):
        key = (row, rows) if row % 2 else row
        dma.put(inbox.on(right)[key], np.full(count, row + 1.0))
        np.full(count, -1.0)  # which would reuse that memory
    rows[:] = 1 << 40
    dma.fence()
    assert (inbox.array == np.arange(1.0, 9)[:, None]).all()


@needs_peer
@pytest.mark.parametrize("ending", ["wait", "flush", "flush_rank", "fence", "engine"])
def test_an_array_is_released_when_its_request_ends(by_message, ending):
    dma, inbox = transom.Engine(by_message), by_message.allocate(1 << 16)
    out = np.empty(1 << 16)
    alive, request = weakref.ref(out), dma.get(out, inbox.on(right))
    del out
    assert alive() is not None
    if ending == "engine":
        del dma, request
    elif ending == "flush_rank":
        dma.flush(right)
    else:
        getattr(request if ending == "wait" else dma, ending)()
    assert alive() is None
    transom.Engine(by_message).fence()


@needs_peer
@pytest.mark.parametrize("sent", [1000, 1 << 20])
def test_a_program_that_only_signals_does_not_hoard(by_message, sent):
    dma, inbox = transom.Engine(by_message), by_message.allocate((2, sent))
    arrived, alive = by_message.signal(), []
    for step in range(30):
        message = np.zeros(1 << 20)
        alive.append(weakref.ref(message))
        dma.put(inbox.on(right)[step % 2], message[:sent], arrived)
        dma.wait(arrived, step + 1)
        comm.Barrier()
    assert sum(one() is not None for one in alive) <= 16
    dma.fence()


@needs_peer
def test_a_bytearray_cannot_move_under_a_request(by_message):
    dma, inbox = transom.Engine(by_message), by_message.allocate(1 << 16, np.uint8)
    letters = bytearray(1 << 16)
    dma.get(letters, inbox.on(right))
    with pytest.raises(BufferError):
        letters.clear()
    dma.fence()
    letters.clear()


def test_an_exchange_and_an_exposed_buffer_keep_their_arrays(area, dma):
    halo = transom.Halo(dma, transom.Grid([size], 4, width=1, periodic=True))
    field, own = np.zeros(6), np.zeros(3)
    alive = [weakref.ref(field), weakref.ref(own)]
    halo.start(field)
    exposed = area.expose(own)
    del field, own
    assert all(one() is not None for one in alive)
    halo.finish()
    del exposed
    assert [one() for one in alive] == [None, None]


def test_arrays_outlive_their_buffers_and_their_area():
    with transom.WindowArea(comm, heap_bytes=4096) as area:
        buffer, dma = area.allocate(1000), transom.Engine(area)
        arrays = [buffer.array, area.heap().allocate(9).array, buffer.span(area.node_ranks()[0])]
        arrays += [area.allocate(5).array, transom.DistributedArray(area, 4 * size).local()]
        far = buffer.on(right)
        for number, array in enumerate(arrays[:2] + arrays[3:]):
            array[:] = number + 1
        other = area.allocate(1000)
        assert not other.array.any()
    with pytest.raises(InvalidState, match="close"):
        dma.put(far, np.zeros(1000))
    del area, buffer, dma, far, other
    gc.collect()
    assert [set(array) for array in arrays[:2] + arrays[3:]] == [{1}, {2}, {3}, {4}]
    assert arrays[2].sum() in (0, 1000)


def test_objects_go_in_any_order_on_each_rank():
    for turn in range(3):
        area = transom.WindowArea(comm, route="message" if turn % 2 else None)
        dma, buffer = transom.Engine(area), area.allocate(1 << 15)
        halo = transom.Halo(dma, transom.Grid([size], 4, width=1, periodic=True))
        objects = [area, dma, buffer, halo, area.signal(), transom.Mailbox(dma, "i4")]
        objects += [dma.accumulate(buffer.on(right), np.ones(1 << 15), Op.sum), buffer.on(left)]
        halo.start(np.zeros(6))
        kept = buffer.array
        dma.fence()
        del area, dma, buffer, halo
        random.Random(10 * rank + turn).shuffle(objects)
        objects.append(objects)
        del objects
        gc.collect()
        assert kept.sum() == 1 << 15


def test_objects_that_were_never_built_are_refused(area):
    with pytest.warns(RuntimeWarning), pytest.raises(TypeError):
        transom.Engine.__new__(transom.Engine).fence()
    with pytest.raises(TypeError):
        transom.Engine(area).put(transom.View.__new__(transom.View), np.zeros(1))


@pytest.mark.skipif(is_checked, reason="the checked mode reports two threads by itself")
def test_a_wait_releases_the_gil_and_keeps_its_engine_and_area(area, dma):
    arrived, waiter = area.signal(), transom.Engine(area)
    thread = threading.Thread(target=waiter.wait, args=(arrived, 1))
    thread.start()
    time.sleep(0.2)
    with pytest.raises(InvalidState, match="another thread is using"):
        waiter.flush()
    with pytest.raises(InvalidState, match="another thread is in a call"):
        area.close()
    dma.notify(rank, arrived)
    dma.flush()
    thread.join()
    assert waiter.test(arrived, 1)


@pytest.fixture
def alarm():
    def after_a_moment(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)

    yield after_a_moment
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


def test_ctrl_c_interrupts_a_wait_that_can_then_be_repeated(area, dma, alarm):
    arrived = area.signal()
    alarm(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        dma.wait(arrived, 1)
    comm.Barrier()
    dma.notify(right, arrived)
    dma.wait(arrived, 1)


def test_a_signal_handler_cannot_pull_anything_from_under_a_wait(area, dma, alarm):
    arrived, own = area.signal(), np.zeros(3)
    alive, exposed = weakref.ref(own), [area.expose(own)]
    del own

    def handle(number, frame):
        exposed.clear()
        assert alive() is not None
        area.close()

    alarm(handle)
    with pytest.raises(InvalidState, match="signal handler"):
        dma.wait(arrived, 1)
    dma.progress()
    assert alive() is None


def test_a_timeout_is_python_s_too():
    area = transom.WindowArea(comm, timeout=0.5)
    arrived = area.signal()
    with pytest.raises(TimeoutError, match="500 ms"):
        transom.Engine(area).wait(arrived, 1)
    comm.Barrier()
    area.close()

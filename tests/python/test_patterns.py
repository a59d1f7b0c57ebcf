import numpy as np
import pytest
import transom
from mpi4py import MPI
from numpy.testing import assert_array_equal
from transom import Box, Grid, Halo, InvalidArgument, Mesh, Op
from world import left, rank, right, size

CELL = np.dtype([("mass", "f8"), ("kind", "i1")])


def padded_block(grid, whole):
    """This rank's block of a periodic array, with its ghosts."""
    corner = np.multiply(grid.coordinates(rank), grid.interior) - grid.width
    axes = [np.arange(at, at + count) for at, count in zip(corner, grid.extents())]
    return whole[np.ix_(*(axis % cells for axis, cells in zip(axes, whole.shape)))]


def without_ghosts(grid, block):
    inner = tuple(slice(width, width + count) for width, count in zip(grid.width, grid.interior))
    field = np.zeros_like(block)
    field[inner] = block[inner]
    return field


def test_a_halo_fills_fields_of_any_dtype_and_order(dma):
    grid = Grid(MPI.Compute_dims(size, 3), (3, 4, 5), width=(1, 2, 0), periodic=True, width_above=1)
    shape = np.multiply(grid.ranks, grid.interior)
    whole = np.arange(1.0, shape.prod() + 1).reshape(shape)
    expected = [padded_block(grid, one) for one in (whole, whole.astype(CELL), whole * 1j)]
    expected.append(np.stack([expected[0], -expected[0]], axis=-1))
    fields = [without_ghosts(grid, one) for one in expected]
    fields[2] = np.asfortranarray(fields[2])
    halo = Halo(dma, grid)
    halo.exchange(*fields)
    for field, right_values in zip(fields, expected):
        assert_array_equal(field, right_values)
    assert halo.neighbours() == sorted({left, right} - {rank}) or size > 3

    cells = without_ghosts(grid, expected[1])
    halo.start(cells["mass"])
    halo.finish()
    assert_array_equal(cells["mass"], expected[0])
    assert_array_equal(cells["kind"], without_ghosts(grid, expected[1])["kind"])


def test_staggered_grids_share_an_exchange(dma):
    grids = [Grid([size], count, width=1, periodic=True) for count in (2, 3)]
    fields = [np.full(grid.cells(), rank) for grid in grids]
    Halo(dma, grids).exchange(*fields)
    assert [field.tolist() for field in fields] == [[left, *[rank] * n, right] for n in (2, 3)]


def test_a_mesh_goes_both_ways(dma):
    mesh = Mesh(range(3 * rank, 3 * rank + 3), [3 * right + 2], owned_at=[3, 2, 1], ghosts_at=[0])
    halo = Halo(dma, mesh)
    field = np.array([-1, 3 * rank + 2, 3 * rank + 1, 3 * rank])
    halo.exchange(field)
    assert field[0] == 3 * right + 2
    halo.reduce(Op.sum, field)
    assert field.tolist() == [3 * right + 2, 6 * rank + 4, 3 * rank + 1, 3 * rank]


def test_a_redistribution_transposes(dma):
    whole = np.arange(6.0 * size * size).reshape(2 * size, 3 * size)
    have, want = Box((2 * rank, 0), (2, 3 * size)), Box((0, 3 * rank), (2 * size, 3))
    columns = np.zeros(want.extent[::-1])
    transom.Redistribution(dma, want, have).run(columns.T, whole[have.slices])
    assert_array_equal(columns.T, whole[want.slices])


def test_a_plan_names_a_wrong_array_and_goes_on(dma):
    halo = Halo(dma, Grid((size, 1), (2, 2), width=1, periodic=True))
    with pytest.raises(InvalidArgument, match="field 1 .* 5x4 elements"):
        halo.exchange(np.zeros((4, 4)), np.zeros((5, 4)))
    with pytest.raises(InvalidArgument, match="read-only"):
        halo.exchange(np.broadcast_to(0.0, (4, 4)))
    with pytest.raises(InvalidArgument, match="`interior` needs 2"):
        Grid((size, 1), (2, 2, 2))
    with pytest.raises(InvalidArgument, match="`ghosts`.*float64"):
        Halo(dma, Mesh([rank], [0.5]))
    field = np.full((4, 4), rank)
    halo.exchange(field)
    assert field[:, 0].tolist() == [left, rank, rank, right]


def test_random_updates_add_up(area, dma):
    table = transom.DistributedArray(area, (7, 11), np.int64)
    lists = [np.random.default_rng(one).integers(0, 77, 500) for one in range(size)]
    dma.accumulate(table.select(lists[rank]), np.ones(500, np.int64), Op.sum)
    dma.fetch_add(table[-1, -1], 1000)
    dma.fence()
    expected = np.bincount(np.concatenate(lists), minlength=77).reshape(7, 11)
    expected[-1, -1] += 1000 * size
    assert_array_equal(table.local(), expected[table.block(rank).slices])
    tile = np.zeros((3, 9), np.int64)
    dma.get(tile, table.box((2, 1), (3, 9))).wait()
    assert_array_equal(tile, expected[2:5, 1:10])
    assert table.owner(table.block(rank).start) == rank and np.prod(table.ranks()) == size
    with pytest.raises(InvalidArgument, match="beyond"):
        table.box((5, 0), (3, 1))


def test_a_mailbox_carries_records_and_what_handlers_push(dma):
    mail = transom.Mailbox(dma, CELL)
    mail.push(right, (0.5, 2))
    mail.push(right, np.array([(1.5, 0), (9, 9), (2.5, 0)], CELL)[::2])
    kept = []

    def handle(sender, items):
        assert sender == left
        kept.append(items)
        for mass, hops in items[items["kind"] > 0]:
            mail.push(right, [(mass, hops - 1)])

    mail.exchange(handle)
    assert np.concatenate(kept).tolist() == [(0.5, 2), (1.5, 0), (2.5, 0), (0.5, 1), (0.5, 0)]
    with pytest.raises(InvalidArgument, match="float64"):
        mail.push(right, np.zeros(2))
    with pytest.raises(InvalidArgument, match="2.7 .* would change"):
        mail.push(right, (1.5, 2.7))
    with pytest.raises(InvalidArgument, match="a record is a tuple"):
        mail.push(right, [1.5, 2])


def test_a_handler_s_exception_reaches_its_caller(area, dma):
    mail = transom.Mailbox(dma, np.int32)
    mail.push(0, rank)
    with pytest.raises(KeyError if rank == 0 else transom.PeerError):
        mail.exchange(lambda sender, items: {}["missing"])
    mail.push(0, rank)
    with pytest.raises(transom.InvalidState if rank == 0 else transom.PeerError):
        mail.exchange(lambda sender, items: area.close())

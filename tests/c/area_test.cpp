#include "c/fixture.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace transom::test::c {
namespace {

using Areas = WithHandles;
using Buffers = WithHandles;
using Heaps = WithHandles;

transom_statistics statistics_of(const transom_area* area) {
  transom_statistics figures;
  std::memset(&figures, 1, sizeof(figures));
  ok(transom_area_statistics(area, &figures));
  return figures;
}

TEST_F(Areas, DescribeTheirRanks) {
  int number = -1;
  ok(transom_area_rank(area, &number));
  EXPECT_EQ(number, rank);
  ok(transom_area_size(area, &number));
  EXPECT_EQ(number, size);
  MPI_Comm comm = MPI_COMM_NULL;
  ok(transom_area_comm(area, &comm));
  MPI_Comm_compare(comm, MPI_COMM_WORLD, &number);
  EXPECT_EQ(number, MPI_CONGRUENT);

  const int* near = nullptr;
  ok(transom_area_node_ranks(area, &near, &number));
  EXPECT_TRUE(std::is_sorted(near, near + number));
  EXPECT_TRUE(std::binary_search(near, near + number, rank));
  transom_route route = TRANSOM_ROUTE_DEFAULT;
  ok(transom_area_route(area, next, &route));
  EXPECT_NE(route, TRANSOM_ROUTE_DEFAULT);
  if (!std::binary_search(near, near + number, next)) {
    EXPECT_NE(route, TRANSOM_ROUTE_SHARED);
  }

  for (const int none : {-1, size}) refused(transom_area_route(area, none, &route), "rank");
  transom_statistics figures{};
  needs<0, 1>(transom_area_rank, area, &number);
  needs<0, 1>(transom_area_size, area, &number);
  needs<0, 1>(transom_area_comm, area, &comm);
  needs<0, 1, 2>(transom_area_node_ranks, area, &near, &number);
  needs<0, 2>(transom_area_route, area, 0, &route);
  needs<0, 1>(transom_area_statistics, area, &figures);
  needs<0>(transom_area_trim, area);
  needs<0>(transom_area_close, area);
}

TEST_F(Areas, FollowTheirOptionsUntilTheyAreClosed) {
  const unsigned node = 0;
  transom_area_options options{};
  options.route = TRANSOM_ROUTE_MESSAGE;
  options.progress_thread = TRANSOM_OFF;
  options.check = TRANSOM_OFF;
  options.timeout = INFINITY;
  options.placement = TRANSOM_PREFER;
  options.numa_node_count = 1;
  options.numa_nodes = &node;
  Owned<transom_area> other;
  ok(transom_area_create_fortran(MPI_Comm_c2f(MPI_COMM_WORLD), &options, other.out()));
  transom_route route = TRANSOM_ROUTE_DEFAULT;
  ok(transom_area_route(other, next, &route));
  EXPECT_EQ(route, size > 1 ? TRANSOM_ROUTE_MESSAGE : route);

  const auto kept = allocate_in(other, {2});
  const transom_statistics before = statistics_of(other);
  auto large = allocate_in(other, {std::size_t{1} << 22U});
  EXPECT_GE(statistics_of(other).bytes_in_use, before.bytes_in_use + (1U << 24U));
  EXPECT_GT(statistics_of(other).windows, before.windows);
  large.reset();
  ok(transom_area_trim(other));
  const transom_statistics after = statistics_of(other);
  EXPECT_EQ(after.bytes_in_use, before.bytes_in_use);
  EXPECT_GE(after.peak_bytes, 1U << 24U);
  EXPECT_LT(after.bytes_reserved, 1U << 24U);
  EXPECT_EQ(after.staging_bytes + after.heap_bytes + after.reserved[0] + after.reserved[4], 0U);

  const Ints values{1, 2};
  refused(transom_put(dma, on(kept, next), own(values), nullptr, nullptr), "area");
  refused(transom_put_value(dma, on(kept, rank).slice(0, 0, 1), &rank, nullptr, nullptr), "area");
  refused(transom_notify(dma, next, signal_in(other)), "area");

  data_of(kept)[1] = 5;
  ok(transom_area_close(other));
  EXPECT_EQ(ints_of(kept, 2), (Ints{0, 5}));
  Owned<transom_engine> late;
  fails(TRANSOM_ERROR_INVALID_STATE, transom_engine_create(other, late.out()), "close()");
}

TEST_F(Areas, FindARaceInTheCheckedMode) {
  transom_area_options options{};
  options.check = TRANSOM_ON;
  Owned<transom_area> alone;
  Owned<transom_engine> engine;
  ok(transom_area_create(MPI_COMM_SELF, &options, alone.out()));
  ok(transom_engine_create(alone, engine.out()));
  const auto buffer = allocate_in(alone, {2});
  const Ints values{1, 2};
  transom_status status = transom_put(engine, on(buffer, 0), own(values), nullptr, nullptr);
  ok(status);
  status = transom_put(engine, on(buffer, 0), own(values), nullptr, nullptr);
  fails(TRANSOM_ERROR_CHECK, status == TRANSOM_SUCCESS ? transom_fence(engine) : status, "put");
}

TEST_F(Areas, RefuseImpossibleOptions) {
  Owned<transom_area> none;
  const auto with = [&](auto change) {
    transom_area_options options{};
    change(options);
    return transom_area_create(MPI_COMM_SELF, &options, none.out());
  };
  refused(with([](auto& it) { it.route = 6; }), "route");
  refused(with([](auto& it) { it.route = -1; }), "route");
  refused(with([](auto& it) { it.progress_thread = 3; }), "progress_thread");
  refused(with([](auto& it) { it.check = -1; }), "check");
  refused(with([](auto& it) { it.placement = 8; }), "placement");
  refused(with([](auto& it) { it.timeout = -1; }), "timeout");
  refused(with([](auto& it) { it.timeout = NAN; }), "timeout");
  refused(with([](auto& it) { it.reserved[7] = 1; }), "reserved");
  refused(with([](auto& it) { it.placement = TRANSOM_PREFER; }), "node");
  for (const int count : {-1, 1}) {
    refused(with([&](auto& it) { it.placement = TRANSOM_BIND, it.numa_node_count = count; }),
            "NUMA nodes");
  }
  refused(transom_area_create(MPI_COMM_NULL, nullptr, none.out()), "MPI_COMM_NULL");
  refused(transom_area_create_fortran(MPI_Comm_c2f(MPI_COMM_NULL), nullptr, none.out()),
          "MPI_COMM_NULL");
  needs<2>(transom_area_create, MPI_COMM_SELF, nullptr, none.out());
  needs<2>(transom_area_create_fortran, MPI_Comm_c2f(MPI_COMM_SELF), nullptr, none.out());
  EXPECT_EQ(none, nullptr);
}

TEST_F(Buffers, HaveTheShapeThatEachRankGave) {
  for (const int column_major : {0, 1}) {
    transom_buffer_options options{};
    options.alignment = 4096;
    options.column_major = column_major;
    const auto buffer = allocate_in(area, {2 + me, 5 - me, 2}, TRANSOM_INT32, &options);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(data_of(buffer)) % 4096, 0U);
    for (int other = 0; other < size; ++other) {
      const int rows = 2 + other;
      const int columns = 5 - other;
      const Side view = on(buffer, other);
      EXPECT_EQ(Ints(view.extents, view.extents + view.dimensions), (Ints{rows, columns, 2}));
      EXPECT_EQ(view.steps(),
                column_major ? (Ints{4, 4 * rows, 4 * rows * columns}) : (Ints{8 * columns, 8, 4}));
    }
    const Side theirs = on(buffer, next);
    const int value = 7;
    ok(transom_put_value(dma, theirs.box({1, 2, 0}, {1, 1, 1}), &value, nullptr, nullptr));
    fence();
    Ints expected((2 + me) * (5 - me) * 2);
    expected[column_major != 0 ? 1 + 2 * (2 + me) : 2 * (5 - me + 2)] = value;
    EXPECT_EQ(ints_of(buffer, expected.size()), expected);
  }
}

TEST_F(Buffers, MayBeEmptyOrOneElementOrHaveEightAxes) {
  EXPECT_EQ(on(allocate({me, 3}), 0).lengths(), (Sizes{0, 3}));
  EXPECT_EQ(on(allocate({me}), last).lengths(), Sizes{ranks - 1});
  const auto scalar = allocate({});
  ok(transom_put_value(dma, on(scalar, next), &rank, nullptr, nullptr));
  const auto cube = allocate(Sizes(8, 2));
  const Ints values = count_from(0, 256);
  ok(transom_put(dma, on(cube, next),
                 own(values).shape(Sizes(8, 2)).permute({7, 6, 5, 4, 3, 2, 1, 0}), nullptr,
                 nullptr));
  fence();
  EXPECT_EQ(*data_of(scalar), previous);
  EXPECT_EQ(ints_of(cube, 4), (Ints{0, 128, 64, 192}));
}

TEST_F(Buffers, MayBeYourOwnArrays) {
  Ints mine(3 * (2 + me));
  const Sizes extents{3, 2 + me};
  transom_buffer_options options{};
  options.column_major = 1;
  Owned<transom_buffer> buffer;
  needs<0, 1, 4, 6>(transom_expose, area, mine.data(), TRANSOM_INT32, 2, extents.data(), nullptr,
                    buffer.out());
  char* const askew = reinterpret_cast<char*>(mine.data()) + (rank == last ? 1 : 0);
  refused_on_last(transom_expose(area, askew, TRANSOM_INT32, 0, nullptr, nullptr, buffer.out()),
                  "aligned");
  ok(transom_expose(area, mine.data(), TRANSOM_INT32, 2, extents.data(), &options, buffer.out()));
  EXPECT_EQ(data_of(buffer), mine.data());
  const Ints values = count_from(1, 6);
  ok(transom_put(dma, on(buffer, next).slice(1, 0, 2), own(values), nullptr, nullptr));
  fence();
  EXPECT_EQ(Ints(mine.begin(), mine.begin() + 6), (Ints{1, 3, 5, 2, 4, 6}));
}

TEST_F(Buffers, CanBeReachedWithoutAnEngine) {
  const auto buffer = allocate({4});
  data_of(buffer)[2] = 10 + rank;
  fence();
  transom_route route = TRANSOM_ROUTE_DEFAULT;
  ok(transom_area_route(area, next, &route));
  void* data = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Aint displacement = -1;
  if (route == TRANSOM_ROUTE_SHARED) {
    ok(transom_buffer_span(buffer, next, &data));
    EXPECT_EQ(static_cast<int*>(data)[2], 10 + next);
  }
  const int* near = nullptr;
  int count = 0;
  ok(transom_area_node_ranks(area, &near, &count));
  if (!std::binary_search(near, near + count, next)) {
    refused(transom_buffer_span(buffer, next, &data), "not on the node");
  } else if (count == size && route == TRANSOM_ROUTE_SHARED) {
    ok(transom_buffer_window(buffer, next, &window, &displacement));
    int got = 0;
    MPI_Get(&got, 1, MPI_INT, next, displacement + 8, 1, MPI_INT, window);
    MPI_Win_flush(next, window);
    EXPECT_EQ(got, 10 + next);
  }

  Side view;
  for (const int none : {-1, size}) {
    refused(transom_buffer_on(buffer, none, &view), "rank");
    refused(transom_buffer_span(buffer, none, &data), "rank");
    refused(transom_buffer_window(buffer, none, &window, &displacement), "rank");
  }
  needs<0, 2>(transom_buffer_on, buffer, 0, &view);
  needs<0, 1>(transom_buffer_data, buffer, &data);
  needs<0, 2>(transom_buffer_span, buffer, rank, &data);
  needs<0, 2, 3>(transom_buffer_window, buffer, rank, &window, &displacement);
  fence();
}

TEST_F(Buffers, FailOnEveryRankIfOneAsksTheImpossible) {
  Owned<transom_buffer> none;
  const Sizes two(9, 2);
  needs<0, 3, 5>(transom_allocate, area, TRANSOM_INT32, 1, two.data(), nullptr, none.out());

  const auto if_last_asks = [&](transom_type type, int axes, const Sizes& extents,
                                const transom_buffer_options& options = {}) {
    return rank == last ? transom_allocate(area, type, axes, extents.data(), &options, none.out())
                        : transom_allocate(area, TRANSOM_INT32, 2, two.data(), nullptr, none.out());
  };
  refused_on_last(if_last_asks(0, 2, two), "type");
  refused_on_last(if_last_asks(TRANSOM_INT32, 9, two), "9");
  refused_on_last(if_last_asks(TRANSOM_INT32, -1, two), "-1");
  refused(if_last_asks(TRANSOM_INT32, 2, {SIZE_MAX / 2 + 2, 2}), "");
  transom_buffer_options options{};
  options.alignment = 96;
  refused(if_last_asks(TRANSOM_INT32, 2, two, options), "96");
  options = {};
  options.reserved[8] = 1;
  refused_on_last(if_last_asks(TRANSOM_INT32, 2, two, options), "reserved");
  fails(TRANSOM_ERROR_OUT_OF_MEMORY, if_last_asks(TRANSOM_INT32, 2, {1U << 24U, 1U << 24U}), "");
  if (size > 1) refused(if_last_asks(TRANSOM_FLOAT, 2, two), "float");
  EXPECT_EQ(none, nullptr);
}

TEST_F(Heaps, GiveBuffersThatOtherRanksOpenByHandle) {
  transom_type of_handles = 0;
  ok(transom_type_create("handle", sizeof(transom_heap_handle), 8, &of_handles));
  const auto inbox = allocate({1}, of_handles);
  const transom_statistics before = statistics_of(area);
  EXPECT_GE(before.heap_bytes, heap_bytes);

  transom_heap_handle handle{};
  Owned<transom_buffer> mine;
  ok(transom_heap_allocate(area, TRANSOM_INT32, 3 + me, nullptr, &handle, mine.out()));
  EXPECT_LT(statistics_of(area).heap_free, before.heap_free);
  ok(transom_put_value(dma, on(inbox, next), &handle, nullptr, nullptr));
  fence();

  Owned<transom_buffer> theirs;
  int owner = -1;
  ok(transom_heap_open(area, data_of<transom_heap_handle>(inbox), TRANSOM_INT32, &owner,
                       theirs.out()));
  EXPECT_EQ(owner, previous);
  const Side view = on(theirs, owner);
  EXPECT_EQ(view.extents[0], 3U + static_cast<unsigned>(previous));
  const Ints values{rank + 1, 9};
  ok(transom_put(dma, view.slice(0, 1, 2), own(values), nullptr, nullptr));
  refused(transom_put(dma, view.slice(0, 1, 2).with(&transom_view::offset, 64), own(values),
                      nullptr, nullptr),
          "");
  if (size > 1) {
    Side none;
    void* data = nullptr;
    refused(transom_buffer_on(theirs, rank, &none), "rank");
    refused(transom_buffer_on(mine, next, &none), "rank");
    refused(transom_buffer_data(theirs, &data), "rank");
    refused(transom_put(dma, view.slice(0, 1, 2).with(&transom_view::rank, rank), own(values),
                        nullptr, nullptr),
            "rank");
  }
  fence();
  theirs.reset();
  EXPECT_EQ(ints_of(mine, 3), (Ints{0, next + 1, 9}));
  mine.reset();
  EXPECT_EQ(statistics_of(area).heap_free, before.heap_free);
}

TEST_F(Heaps, RefuseWhatTheyCannotGive) {
  Owned<transom_buffer> mine;
  Owned<transom_buffer> none;
  transom_heap_handle handle{};
  int owner = -1;
  refused(transom_heap_open(area, &handle, TRANSOM_INT32, &owner, none.out()), "null");
  needs<0, 5>(transom_heap_allocate, area, TRANSOM_INT32, 1, nullptr, nullptr, none.out());
  refused(transom_heap_allocate(area, 0, 1, nullptr, nullptr, none.out()), "type");
  fails(TRANSOM_ERROR_OUT_OF_MEMORY,
        transom_heap_allocate(area, TRANSOM_INT32, 1U << 30U, nullptr, nullptr, none.out()),
        "heap");
  EXPECT_NE(
      transom_heap_allocate(area, TRANSOM_INT32, SIZE_MAX / 4 + 2, nullptr, nullptr, none.out()),
      TRANSOM_SUCCESS);
  transom_buffer_options options{};
  options.reserved[0] = 1;
  refused(transom_heap_allocate(area, TRANSOM_INT32, 1, &options, nullptr, none.out()), "reserved");

  ok(transom_heap_allocate(area, TRANSOM_INT32, 2, nullptr, &handle, mine.out()));
  needs<0, 1, 4>(transom_heap_open, area, &handle, TRANSOM_INT32, &owner, none.out());
  refused(transom_heap_open(area, &handle, 0, &owner, none.out()), "type");
  refused(transom_heap_open(area, &handle, TRANSOM_DOUBLE, &owner, none.out()), "another type");
  std::memset(&handle, 0x7f, sizeof(handle));
  refused(transom_heap_open(area, &handle, TRANSOM_INT32, &owner, none.out()), "");
  EXPECT_EQ(none, nullptr);
  EXPECT_EQ(owner, -1);
}

#if !TEST_HAS_CUDA
TEST_F(Areas, OnADeviceNeedABuildWithCuda) {
  Owned<transom_area> gpu;
  Owned<transom_engine> engine;
  int device = 0;
  fails(TRANSOM_ERROR_CUDA, transom_use_nearest_device(area, &device), "without CUDA");
  fails(TRANSOM_ERROR_CUDA, transom_device_area_create(area, nullptr, gpu.out()), "without CUDA");
  fails(TRANSOM_ERROR_CUDA, transom_stream_engine_create(area, nullptr, engine.out()),
        "without CUDA");
  const Ints values(1);
  transom_request request{};
  for (const transom_status status :
       {transom_area_device(area, &device), transom_copy(dma, own(values), own(values), nullptr),
        transom_synchronize(dma), transom_stream_record(dma, &request),
        transom_stream_precede(dma, nullptr)}) {
    fails(TRANSOM_ERROR_CUDA, status, "without CUDA");
  }
}
#endif

}  // namespace
}  // namespace transom::test::c

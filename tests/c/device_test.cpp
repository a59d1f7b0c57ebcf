#include "c/fixture.hpp"
#include "cuda/kernels.hpp"

#include <cuda_runtime_api.h>

#include <cmath>

namespace transom::test::c {
namespace {

class Devices : public WithHandles {
 protected:
  Devices() {
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    ok(transom_stream_engine_create(gpu, stream, engine.out()));
  }

  ~Devices() override {
    ok(transom_fence(engine));
    ok(transom_synchronize(engine));
    engine.reset();
    EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  }

  static transom_area* shared_gpu() {
    static Owned<transom_area> shared;
    if (shared == nullptr) {
      int device = -1;
      ok(transom_use_nearest_device(shared_area(), &device));
      transom_device_area_options options{};
      options.ordering = TRANSOM_ORDERING_EVENTS;
      options.staging_bytes = std::size_t{128} << 10U;
      ok(transom_device_area_create(shared_area(), &options, shared.out()));
    }
    return shared;
  }

  /// What a view holds at this place in the stream.
  Ints read(const Side& view, std::size_t count) {
    Ints values(count, -1);
    transom_request request;
    ok(transom_copy(engine, own(values), view, &request));
    ok(transom_request_wait(&request));
    return values;
  }

  void write(const Side& view, const Ints& values) {
    ok(transom_copy(engine, view, own(values), nullptr));
    ok(transom_synchronize(engine));
  }

  transom_area* const gpu = shared_gpu();
  cudaStream_t stream = nullptr;
  Owned<transom_engine> engine;
};

TEST_F(Devices, DescribeTheirAreas) {
  int number = -1;
  int current = -2;
  ok(transom_area_device(gpu, &number));
  EXPECT_EQ(cudaGetDevice(&current), cudaSuccess);
  EXPECT_EQ(number, current);
  ok(transom_area_rank(gpu, &number));
  EXPECT_EQ(number, rank);
  ok(transom_area_size(gpu, &number));
  EXPECT_EQ(number, size);
  MPI_Comm comm = MPI_COMM_NULL;
  ok(transom_area_comm(gpu, &comm));
  EXPECT_NE(comm, MPI_COMM_NULL);
  const int* near = nullptr;
  ok(transom_area_node_ranks(gpu, &near, &number));
  transom_route route = TRANSOM_ROUTE_DEFAULT;
  ok(transom_area_route(gpu, next, &route));
  EXPECT_EQ(route, number == size ? TRANSOM_ROUTE_SHARED : TRANSOM_ROUTE_MESSAGE);

  const auto buffer = allocate_in(gpu, {100, 1 + me});
  EXPECT_EQ(on(buffer, last).lengths(), (Sizes{100, ranks}));
  cudaPointerAttributes attributes{};
  EXPECT_EQ(cudaPointerGetAttributes(&attributes, data_of(buffer)), cudaSuccess);
  EXPECT_EQ(attributes.type, cudaMemoryTypeDevice);
  transom_statistics figures{};
  ok(transom_area_trim(gpu));
  ok(transom_area_statistics(gpu, &figures));
  EXPECT_GE(figures.bytes_in_use, 400U);
  EXPECT_GE(figures.windows, 1U);
}

TEST_F(Devices, CopyInTheOrderOfTheStream) {
  const auto outbox = allocate_in(gpu, {2, 3});
  const auto inbox = allocate_in(gpu, {7});
  const auto arrived = signal_in(gpu);
  launch_fill(stream, data_of(outbox), 6, 10 * rank, 1000);
  const Side raw = own(data_of(outbox), TRANSOM_INT32, 6).with(&transom_view::on_device, 1);
  ok(transom_put(engine, on(inbox, next).slice(0, 0, 6), raw.shape({2, 3}).permute({1, 0}), arrived,
                 nullptr));
  ok(transom_put_value(engine, on(inbox, next).slice(0, 6, 1), &size, nullptr, nullptr));
  ok(transom_notify(engine, next, arrived));
  ok(transom_progress(engine));
  ok(transom_wait(engine, arrived, 2));
  const int first = 10 * previous;
  EXPECT_EQ(read(on(inbox, rank), 7),
            (Ints{first, first + 3, first + 1, first + 4, first + 2, first + 5, size}));
  int has_arrived = -1;
  ok(transom_test(engine, arrived, 3, &has_arrived));
  EXPECT_EQ(has_arrived, 0);

  ok(transom_fence(engine));
  const Ints places{3, 1};
  ok(transom_get(engine, on(inbox, rank).select(0, places, 1), on(outbox, next).slice(1, 2, 1),
                 nullptr));
  ok(transom_flush(engine));
  EXPECT_EQ(read(on(inbox, rank).slice(0, 0, 3), 3),
            (Ints{10 * next + 5, first + 3, 10 * next + 2}));

  const auto on_host = allocate({6});
  ok(transom_put(engine, on(on_host, next).slice(0, 5, 6, -1), on(outbox, rank), nullptr, nullptr));
  ok(transom_get(engine, on(inbox, rank).slice(0, 0, 6), on(outbox, next).slice(1, 2, 3, -1),
                 nullptr));
  EXPECT_EQ(read(on(inbox, rank).slice(0, 2, 2), 2), (Ints{10 * next, 10 * next + 5}));
  ok(transom_fence(engine));
  ok(transom_synchronize(engine));
  EXPECT_EQ(ints_of(on_host, 6),
            (Ints{first + 5, first + 4, first + 3, first + 2, first + 1, first}));
}

TEST_F(Devices, OrderOtherStreamsAndTheHostAfterTheirs) {
  const auto buffer = allocate_in(gpu, {4});
  cudaStream_t follower = nullptr;
  EXPECT_EQ(cudaStreamCreateWithFlags(&follower, cudaStreamNonBlocking), cudaSuccess);
  const auto seen_by_follower = [&] {
    Ints values(4);
    cudaMemcpyAsync(values.data(), data_of(buffer), 16, cudaMemcpyDefault, follower);
    EXPECT_EQ(cudaStreamSynchronize(follower), cudaSuccess);
    return values;
  };
  launch_fill(stream, data_of(buffer), 4, 10, 2000);
  ok(transom_stream_precede(engine, follower));
  EXPECT_EQ(seen_by_follower(), count_from(10, 4));

  launch_fill(stream, data_of(buffer), 4, 20, 2000);
  transom_request request;
  ok(transom_stream_record(engine, &request));
  ok(transom_request_wait(&request));
  EXPECT_EQ(seen_by_follower(), count_from(20, 4));
  EXPECT_EQ(cudaStreamDestroy(follower), cudaSuccess);
}

TEST_F(Devices, RunPlans) {
  const auto buffer = allocate_in(gpu, {4});
  const Side field = on(buffer, rank);
  transom_grid grid{};
  grid.dimensions = grid.periodic[0] = 1;
  grid.ranks[0] = size;
  grid.interior[0] = 2;
  grid.width[0] = 1;
  Owned<transom_halo> halo;
  ok(transom_halo_create(engine, &grid, 1, nullptr, halo.out()));
  launch_fill(stream, data_of(buffer), 4, 10 * rank);
  ok(transom_halo_exchange(halo, field, 1));
  ok(transom_halo_reduce(halo, TRANSOM_SUM, field, 1));
  EXPECT_EQ(read(field, 4), (Ints{10 * previous + 2, 20 * rank + 2, 20 * rank + 4, 10 * next + 1}));

  transom_mesh mesh{};
  mesh.owned.count = 3;
  mesh.ghosts.count = 1;
  mesh.first_owned = 3L * rank;
  mesh.first_ghost = 3L * next;
  Owned<transom_halo> of_mesh;
  ok(transom_halo_create_mesh(engine, &mesh, nullptr, of_mesh.out()));
  write(field, {rank, 7, 8, -1});
  ok(transom_halo_exchange(of_mesh, field, 1));
  EXPECT_EQ(read(field, 4), (Ints{rank, 7, 8, next}));

  const transom_box have{{2 * me}, {2}};
  const transom_box want{{2 * static_cast<std::size_t>(previous)}, {2}};
  Owned<transom_redistribution> moves;
  ok(transom_redistribution_create(engine, 1, &want, &have, moves.out()));
  ok(transom_redistribution_run(moves, field.slice(0, 2, 2), field.slice(0, 0, 2)));
  EXPECT_EQ(read(field, 4), (Ints{rank, 7, previous, 7}));
}

TEST_F(Devices, AccumulateInTheOrderOfTheStream) {
  const auto sums = allocate_in(gpu, {2});
  Ints values{1, rank};
  ok(transom_accumulate(engine, on(sums, last), own(values), TRANSOM_SUM, nullptr, nullptr));
  ok(transom_fence(engine));
  EXPECT_EQ(read(on(sums, rank), 2), rank == last ? Ints({size, size * last / 2}) : Ints(2));
}

TEST_F(Devices, AndTheHostRefuseEachOthersCalls) {
  const auto buffer = allocate_in(gpu, {1});
  const Side far = on(buffer, next);
  Ints value(1);
  int* const word = value.data();
  const std::size_t one = 1;
  Owned<transom_area> no_area;
  Owned<transom_buffer> no_buffer;
  Owned<transom_array> no_array;
  Owned<transom_engine> no_engine;
  Owned<transom_mailbox> no_mailbox;
  MPI_Request of_mpi = MPI_REQUEST_NULL;
  transom_request request{};
  refused(transom_accumulate_value(engine, far, word, TRANSOM_SUM, nullptr, nullptr), "host");
  refused(transom_fetch_add(engine, far, word, word), "host");
  refused(transom_compare_exchange(engine, far, word, word, word), "host");
  refused(transom_all_reduce(engine, own(value), TRANSOM_SUM), "host");
  refused(transom_flush_rank(engine, 0), "host");
  refused(transom_wait_mpi(engine, &of_mpi, nullptr), "host");
  refused(transom_mailbox_create(engine, TRANSOM_INT32, no_mailbox.out()), "host");
  refused(transom_engine_create(gpu, no_engine.out()), "host");
  refused(transom_expose(gpu, word, TRANSOM_INT32, 1, &one, nullptr, no_buffer.out()), "host");
  refused(transom_heap_allocate(gpu, TRANSOM_INT32, 1, nullptr, nullptr, no_buffer.out()), "host");
  refused(transom_array_create(gpu, TRANSOM_INT32, 1, &one, nullptr, no_array.out()), "host");
  refused(transom_device_area_create(gpu, nullptr, no_area.out()), "host");

  refused(transom_put(dma, far, own(value), nullptr, nullptr), "");
  refused(transom_put(dma, on(allocate({1}), next), on(buffer, rank), nullptr, nullptr), "device");
  refused(transom_area_device(area, word), "device");
  refused(transom_stream_engine_create(area, stream, no_engine.out()), "device");
  refused(transom_copy(dma, own(value), own(value), nullptr), "stream");
  refused(transom_synchronize(dma), "stream");
  refused(transom_stream_record(dma, &request), "stream");
  refused(transom_stream_precede(dma, stream), "stream");

  ok(transom_array_create(area, TRANSOM_INT32, 1, &one, nullptr, no_array.out()));
  Side spread;
  ok(transom_array_view(no_array, &spread));
  refused(transom_put(engine, spread, own(value), nullptr, nullptr), "");
  refused(transom_put(engine, far.with(&transom_view::offset, 4), own(value), nullptr, nullptr),
          "");
  if (size > 1) refused(transom_copy(engine, far, own(value), nullptr), "rank");

  needs<0>(transom_use_nearest_device, area, word);
  needs<0, 2>(transom_device_area_create, area, nullptr, no_area.out());
  needs<0, 1>(transom_area_device, gpu, word);
  needs<0, 2>(transom_stream_engine_create, gpu, stream, no_engine.out());
  needs<0, 1, 2>(transom_copy, engine, own(value), own(value), nullptr);
  needs<0>(transom_synchronize, engine);
  needs<0, 1>(transom_stream_record, engine, &request);
  needs<0>(transom_stream_precede, engine, stream);
}

TEST_F(Devices, CheckTheOptionsOfAnAreaAndCloseIt) {
  Owned<transom_area> other;
  const auto with = [&](auto change) {
    transom_device_area_options options{};
    if (rank == last) change(options);
    return transom_device_area_create(area, &options, other.out());
  };
  refused_on_last(with([](auto& it) { it.ordering = 3; }), "ordering");
  refused_on_last(with([](auto& it) { it.gate_timeout = -1; }), "timeout");
  refused_on_last(with([](auto& it) { it.gate_timeout = NAN; }), "timeout");
  refused_on_last(with([](auto& it) { it.reserved[7] = 1; }), "reserved");
  ok(transom_device_area_create(area, nullptr, other.out()));
  Owned<transom_engine> on_default_stream;
  ok(transom_stream_engine_create(other, nullptr, on_default_stream.out()));
  ok(transom_fence(on_default_stream));
  ok(transom_area_close(other));
  fails(TRANSOM_ERROR_INVALID_STATE, transom_fence(on_default_stream), "close()");
}

}  // namespace
}  // namespace transom::test::c

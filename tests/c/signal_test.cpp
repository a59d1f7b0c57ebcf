#include "c/fixture.hpp"

#include <cstdint>

namespace transom::test::c {
namespace {

using Signals = WithHandles;

TEST_F(Signals, FollowEachKindOfRequest) {
  std::array<transom_signal*, 2> signals{};
  needs<0, 2>(transom_signals_create, area, 2, signals.data());
  ok(transom_signals_create(area, 2, signals.data()));
  transom_signal_destroy(signals[0]);
  const std::unique_ptr<transom_signal, Destroy> arrived(signals[1]);
  const auto buffer = allocate({4});
  const Side theirs = on(buffer, next);
  const Ints value{rank + 1};
  ok(transom_put(dma, theirs.slice(0, 0, 1), own(value), arrived.get(), nullptr));
  ok(transom_put_value(dma, theirs.slice(0, 1, 1), value.data(), arrived.get(), nullptr));
  ok(transom_accumulate(dma, theirs.slice(0, 2, 1), own(value), TRANSOM_SUM, arrived.get(),
                        nullptr));
  ok(transom_accumulate_value(dma, theirs.slice(0, 3, 1), value.data(), TRANSOM_MAX, arrived.get(),
                              nullptr));
  ok(transom_notify(dma, next, arrived.get()));
  ok(transom_wait(dma, arrived.get(), 5));
  EXPECT_EQ(ints_of(buffer, 4), Ints(4, previous + 1));
  for (const unsigned count : {5U, 6U}) {
    int has_arrived = -1;
    ok(transom_test(dma, arrived.get(), count, &has_arrived));
    EXPECT_EQ(has_arrived, count == 5 ? 1 : 0);
  }
  fence();
}

TEST_F(Signals, MayBeWaitedForAgainAfterAnInterrupt) {
  static int calls = 0;
  calls = 0;
  transom_area_options options{};
  options.timeout = 60;  // without one, waiting for oneself is a deadlock
  Owned<transom_area> alone;
  Owned<transom_engine> engine;
  ok(transom_area_create(MPI_COMM_SELF, &options, alone.out()));
  ok(transom_engine_create(alone, engine.out()));
  const auto signal = signal_in(alone);
  transom_set_interrupt([] { return ++calls >= 2 ? 1 : 0; });
  fails(TRANSOM_ERROR_TIMEOUT, transom_wait(engine, signal, 1), "interrupt");
  transom_set_interrupt(nullptr);
  EXPECT_EQ(calls, 2);
  ok(transom_notify(engine, 0, signal));
  ok(transom_wait(engine, signal, 1));

  options.timeout = 0.12;
  Owned<transom_area> hasty;
  Owned<transom_engine> impatient;
  ok(transom_area_create(MPI_COMM_SELF, &options, hasty.out()));
  ok(transom_engine_create(hasty, impatient.out()));
  fails(TRANSOM_ERROR_TIMEOUT, transom_wait(impatient, signal_in(hasty), 1), "signal");
  EXPECT_EQ(calls, 2);
}

TEST_F(Signals, OfMpiItselfAreWaitedFor) {
  MPI_Status status{};
  for (MPI_Status* const wanted : {&status, static_cast<MPI_Status*>(nullptr), MPI_STATUS_IGNORE}) {
    int got = -1;
    std::array<MPI_Request, 2> requests{};
    MPI_Irecv(&got, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, requests.data());
    MPI_Isend(&rank, 1, MPI_INT, next, 5, MPI_COMM_WORLD, &requests[1]);
    ok(transom_wait_mpi(dma, &requests[1], nullptr));
    ok(transom_wait_mpi(dma, requests.data(), wanted));
    EXPECT_EQ(got, previous);
    EXPECT_EQ(requests[0], MPI_REQUEST_NULL);
  }
  EXPECT_EQ(status.MPI_TAG, 5);
}

}  // namespace
}  // namespace transom::test::c

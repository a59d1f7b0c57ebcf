// What the routes send, counted.
#include "mpi/transport/batch/aggregating_channel.hpp"
#include "mpi/transport/factory.hpp"
#include "support/random_views.hpp"
#include "support/world.hpp"

#include <malloc.h>

#include <bit>

namespace transom::test {
namespace {

class Traffic : public WithArea {
 protected:
  /// What this rank asks of MPI during `work`, apart from the agreement of fences.
  template <class Work>
  spy::Counts counted(Work work) {
    dma.fence();
    const spy::Counts before = spy::counts();
    barrier_in_plain_mpi();
    if (rank == 0) work();
    dma.fence();
    spy::Counts after = spy::counts();
    after.batches -= before.batches;
    after.rendezvous -= before.rendezvous;
    after.one_sided -= before.one_sided;
    after.bytes_sent -= before.bytes_sent;
    barrier_in_plain_mpi();
    return after;
  }

  const Route route = area.route(rank == 0 ? last : 0);
  /// And reached by calls that the spy can tell apart, which GASNet's are not.
  const bool is_remote =
      !by_gasnet && sum_over_ranks(rank == 0 && route != Route::shared ? 1 : 0) == 1;
  const std::size_t at_origin = rank == 0 ? 1 : 0;
  const std::size_t at_target = rank == last ? 1 : 0;
};

TEST_F(Traffic, OfSmallAndStridedRequestsIsOneMessageAtAFence) {
  SKIP_UNLESS(is_remote);
  auto table = area.allocate<int>(3000);
  const auto values = counting(500, 1);
  std::vector<int> got(10);
  const spy::Counts seen = counted([&] {
    for (std::size_t i = 0; i < 500; ++i) dma.put_value(table.on(last).slice(2 * i, 1), 1);
    dma.put(table.on(last).slice(1000, 1000).shape(500, 2).box({0, 0}, {500, 1}), values);
    dma.get(got, table.on(last).slice(2000, 10));
  });
  EXPECT_EQ(seen.batches, at_origin + at_target);  // and its answer; nothing for the other ranks
  EXPECT_EQ(seen.one_sided + seen.rendezvous, 0U);
  EXPECT_EQ(table.span()[1998], rank == last ? 500 : 0);
}

TEST_F(Traffic, OfAccumulatesAndGetsBeyondTheEagerSizeStillWaitsForTheFence) {
  SKIP_UNLESS(is_remote && !any_thread_may_enter_mpi());
  constexpr std::size_t count = 1500;
  auto table = area.allocate<int>(2 * count);
  std::vector<int> got(count, -1);
  const spy::Counts seen = counted([&] {
    for (std::size_t i = 0; i < count; ++i) {
      dma.accumulate_value(table.on(last).slice(i, 1), 3, Op::sum);
      dma.get(view(got).slice(i, 1), table.on(last).slice(count + i, 1));
    }
  });
  EXPECT_EQ(at_origin * seen.one_sided, 0U);  // the target may accumulate by MPI
  EXPECT_EQ(std::ranges::count(table.span(), 3), rank == last ? std::ssize(got) : 0);
  EXPECT_EQ(std::ranges::count(got, 0), rank == 0 ? std::ssize(got) : 0);
}

TEST_F(Traffic, OfSingleGetsTakesLittleMoreThanTheirRecordsAndResults) {
  SKIP_UNLESS(is_remote && sum_over_ranks(route == Route::rma ? 1 : 0) == 0);
  const std::size_t count = detail::quirks::eager_bytes() / 16;
  auto table = area.allocate<std::size_t>(2 * count);
  std::iota(table.span().begin(), table.span().end(), 0);
  std::vector<std::size_t> got(count);
  const spy::Counts seen = counted([&] {
    for (std::size_t i = 0; i < count; ++i) {
      dma.get(view(got).slice(i, 1), table.on(last).slice(2 * i, 1));
    }
  });
  EXPECT_LE(at_origin * seen.batches, 3U);  // each weighs 40 bytes
  for (std::size_t i = 0; rank == 0 && i < count; ++i) ASSERT_EQ(got[i], 2 * i);
}

TEST_F(Traffic, OfAdjacentPutsCoalesces) {
  SKIP_UNLESS(is_remote);
  auto text = area.allocate<char>(3000);
  const spy::Counts seen = counted([&] {
    for (std::size_t i = 0; i < 3000; ++i) dma.put_value(text.on(last).slice(i, 1), 'x');
    dma.flush();
  });
  if (rank == 0) {
    EXPECT_EQ(seen.one_sided + seen.batches, 1U);
    EXPECT_LE(seen.bytes_sent, 3100U);
  }
  EXPECT_EQ(std::ranges::count(text.span(), 'x'), rank == last ? 3000 : 0);
}

TEST_F(Traffic, OfAdjacentPutsCoalescesAgainOneBatchAfterScatteredOnes) {
  SKIP_UNLESS(is_remote);
  auto text = area.allocate<char>(3000);
  const auto put_every = [&](std::size_t step, char letter) {
    for (std::size_t i = 0; i < 3000; i += step) dma.put_value(text.on(last).slice(i, 1), letter);
    dma.flush();
  };
  static_cast<void>(counted([&] {
    put_every(2, 'x');
    put_every(1, 'y');
  }));
  const spy::Counts seen = counted([&] { put_every(1, 'z'); });
  EXPECT_LE(at_origin * seen.bytes_sent, 3100U);
  EXPECT_EQ(std::ranges::count(text.span(), 'z'), rank == last ? 3000 : 0);
}

TEST_F(Traffic, OfPutsThatExceedHalfABatchFillsEachBatch) {
  SKIP_UNLESS(is_remote && (route != Route::rma || revokes) && !any_thread_may_enter_mpi());
  constexpr std::size_t puts = 20;
  const std::size_t eager = detail::quirks::eager_bytes();
  const std::size_t count = eager * 11 / 20 / sizeof(int);
  auto table = area.allocate<int>(2 * puts * count);
  const auto values = counting(puts * count, 1);
  const spy::Counts seen = counted([&] {
    for (std::size_t first = 0; first < values.size(); first += count) {
      dma.put(table.on(last).step(2).slice(first, count), view(values).slice(first, count));
    }
  });
  EXPECT_LE(at_origin * seen.batches, 13U);  // 11 would hold the data alone
  for (std::size_t i = 0; rank == last && i < values.size(); ++i) {
    ASSERT_EQ(table.span()[2 * i], values[i]);
  }
}

TEST_F(Traffic, OfSelectionsThatAreSplitBetweenBatchesIsCarriedOutOnce) {
  SKIP_UNLESS(is_remote);
  constexpr std::size_t rounds = 5;
  const std::size_t count = detail::quirks::eager_bytes() / 20;
  auto table = area.allocate<std::int64_t>(3 * count);
  const auto values = counting(count, std::int64_t{1});
  auto backwards = counting(count, std::uint32_t{0});
  std::ranges::reverse(backwards);
  std::ranges::copy(values, table.span().begin());
  std::vector<std::int64_t> got(rounds * count);
  static_cast<void>(counted([&] {
    const auto part = [&](std::size_t index) {
      return table.on(last).slice(index * count, count).select(backwards);
    };
    dma.put(part(1), values);
    for (std::size_t i = 0; i < rounds; ++i) dma.accumulate(part(2), values, Op::sum);
    for (std::size_t i = 0; i < rounds; ++i) dma.get(view(got).slice(i * count, count), part(0));
  }));
  for (std::size_t i = 0; rank == last && i < count; ++i) {
    ASSERT_EQ(table.span()[count + backwards[i]], values[i]);
    ASSERT_EQ(table.span()[2 * count + backwards[i]], std::int64_t{rounds} * values[i]);
  }
  for (std::size_t i = 0; rank == 0 && i < got.size(); ++i) {
    ASSERT_EQ(got[i], values[backwards[i % count]]);
  }
}

TEST_F(Traffic, OfASignalledPutIsOneMessage) {
  SKIP_UNLESS(is_remote && (route != Route::rma || revokes) && (size == 2 || one_node));
  auto inbox = area.allocate<double>(1000);
  const Signal arrived = area.signal();
  const auto values = counting(1000, 0.5);
  const std::size_t before = spy::counts().batches;
  barrier_in_plain_mpi();
  if (rank == 0) dma.put(inbox.on(last), values, arrived).wait_source();
  dma.wait(arrived, at_target);
  EXPECT_EQ(spy::counts().batches - before, at_origin);
  barrier_in_plain_mpi();
}

TEST_F(Traffic, OfAPingPongNeedsNoAcksAndFindsItsReceivesPosted) {
  SKIP_UNLESS(is_remote && (route != Route::rma || revokes) && size == 2 &&
              !is_set("TRANSOM_PROGRESS_THREAD"));
  constexpr std::size_t rounds = 1000;  // more than flow control lets go unacked
  auto inbox = area.allocate<std::size_t>(1);
  const Signal arrived = area.signal();
  spy::Counts before;
  for (std::size_t round = 0; round <= rounds; ++round) {
    if (rank == 1) dma.wait(arrived, round + 1);
    dma.put_value(inbox.on(next), round, arrived);
    if (rank == 0) dma.wait(arrived, round + 1);
    if (round == 0) before = spy::counts();
  }
  const spy::Counts after = spy::counts();
  barrier_in_plain_mpi();
  EXPECT_EQ(inbox.span()[0], rounds);
  EXPECT_EQ(after.batches - before.batches, rounds);
  EXPECT_EQ(after.one_sided, before.one_sided);
  EXPECT_EQ(after.probed_batches, before.probed_batches);
}

TEST_F(Traffic, OfStridedDataThatAFlushCompletesIsAMessage) {
  SKIP_UNLESS(is_remote && (route != Route::rma || revokes));
  auto table = area.allocate<int>(2000);
  const auto values = counting(1000, 1);
  const spy::Counts seen = counted([&] {
    dma.put(table.on(last).step(2), values);
    dma.flush();
  });
  if (rank == 0) {
    EXPECT_EQ(seen.batches, 1U);
  }
  EXPECT_EQ(table.span()[1998], rank == last ? 1000 : 0);
}

TEST_F(Traffic, OfLongRunsAndGetsIsOneSidedOnlyIfThatNeedsNoHelp) {
  SKIP_UNLESS(is_remote && !one_node && !detail::requested_route({}));
  const detail::AreaContext& context = detail::Access::inside(area)->context("a test");
  auto buffer = area.allocate<char>(300'000);
  std::vector<char> local(buffer.size());
  const spy::Counts put = counted([&] { dma.put(buffer.on(last), local); });
  const spy::Counts get = counted([&] { dma.get(local, buffer.on(last)); });
  const bool is_passive = context.pool.has_passive_progress();
  for (const spy::Counts& seen : {put, get}) {
    if (rank != 0) break;
    EXPECT_EQ(seen.one_sided, is_passive ? 1U : 0U);
    EXPECT_EQ(seen.batches == 0, is_passive);
  }
}

TEST_F(Traffic, OfLargeCopiesIsInPlaceAndInChunks) {
  SKIP_UNLESS(is_remote);
  auto buffer = area.allocate<char>(250'001);
  const auto sent = counting(buffer.size(), char{1});
  std::vector<char> got(sent.size());
  const std::size_t usual = std::exchange(detail::largest_call, 100'000);
  const std::size_t head = detail::wire::head_of(50'001);

  const spy::Counts put = counted([&] { dma.put(buffer.on(last), sent); });
  if (rank == 0) {
    EXPECT_EQ(put.one_sided + put.rendezvous, 3U);
    EXPECT_EQ(put.last_large_source, &sent[200'000 + (put.rendezvous != 0 ? head : 0)]);
  }
  const spy::Counts get = counted([&] { dma.get(got, buffer.on(last)); });
  if (rank == 0) {
    EXPECT_EQ(get.last_large_destination, &got[200'000]);
    EXPECT_TRUE(got == sent);
  }
  if (rank == last && get.rendezvous != 0) {
    EXPECT_EQ(put.last_large_destination, &buffer.span()[200'000 + head]);
    EXPECT_EQ(get.last_large_source, &buffer.span()[200'000]);
  }

  detail::largest_call = 999;  // more chunks than a batch takes
  std::ranges::fill(got, 0);
  counted([&] { dma.get(got, buffer.on(last)).wait_source(); });
  detail::largest_call = usual;
  EXPECT_TRUE(rank != 0 || got == sent);
}

TEST_F(Traffic, OfALargePutMayEndInAChunkThatFitsItsBatch) {
  SKIP_UNLESS(is_remote);
  const std::size_t usual = std::exchange(detail::largest_call, 100'000);
  for (const std::size_t tail : {1U, 127U, 128U, 129U}) {
    auto buffer = area.allocate<char>(100'000 + tail + 1);
    auto sent = counting(buffer.size() - 1, char{1});
    counted([&] { dma.put(buffer.on(last).slice(0, sent.size()), sent); });
    sent.push_back(0);
    EXPECT_TRUE(rank != last || contents(buffer) == sent) << tail;
  }
  detail::largest_call = usual;
}

TEST_F(Traffic, OfAStreamOfSignalledPutsNeedsNoAckForThoseThatAReplyHasCovered) {
  SKIP_UNLESS(is_remote && (route != Route::rma || revokes) && size == 2 &&
              !is_set("TRANSOM_PROGRESS_THREAD"));
  auto inbox = area.allocate<int>(3);
  const Signal arrived = area.signal();
  dma.fence();
  if (rank == 0) {
    const Request first = dma.put_value(inbox.on(1).slice(0, 1), 1, arrived);
    dma.put_value(inbox.on(1).slice(1, 1), 2, arrived);
    barrier_in_plain_mpi();
    const Request third = dma.put_value(inbox.on(1).slice(2, 1), 3, arrived);
    dma.wait(arrived, 1);
    const std::size_t before = spy::counts().batches;
    first.wait();
    EXPECT_EQ(spy::counts().batches, before);
    barrier_in_plain_mpi();
    third.wait();
  } else {
    dma.wait(arrived, 2);
    dma.notify(0, arrived);
    barrier_in_plain_mpi();
    barrier_in_plain_mpi();  // or rank 0 might count its answer to this rank's fence
  }
  dma.fence();
  EXPECT_TRUE(rank == 0 || contents(inbox) == counting(3, 1));
}

TEST_F(Traffic, OfSignalsHasAWindowWithHintsWhereANetworkCardCouldAddToThem) {
  SKIP_UNLESS(!one_node && is_set("TEST_PASSIVE") && revokes);
  area.trim();
  const std::size_t before = spy::counts().windows_with_hints;
  const auto data = area.allocate<int>(1);
  EXPECT_EQ(spy::counts().windows_with_hints, before);
  const auto many = area.signals(100);
  const Signal one = area.signal();
  EXPECT_EQ(spy::counts().windows_with_hints, before + 1);
}

// The formulas of docs/routes.md.
TEST_F(Traffic, OfAFenceGrowsWithTheLogarithmOfTheNodes) {
  SKIP_UNLESS(!by_gasnet);
  const bool leads = is_first_on_node();
  const auto nodes = static_cast<std::size_t>(sum_over_ranks(leads ? 1 : 0));
  const std::size_t steps = leads ? std::bit_width(nodes - 1) : 0;
  auto word = area.allocate<int>(1);
  const std::size_t far_next = area.route(next) != Route::shared ? 1 : 0;
  const std::size_t far_previous = area.route(previous) != Route::shared ? 1 : 0;

  const auto messages_for = [&](auto work) {
    dma.fence();
    const spy::Counts before = spy::counts();
    barrier_in_plain_mpi();
    work();
    const spy::Counts after = spy::counts();
    barrier_in_plain_mpi();
    EXPECT_EQ(after.collectives + after.one_sided, before.collectives + before.one_sided);
    return after.messages - before.messages;
  };
  EXPECT_EQ(messages_for([&] { dma.fence(); }), steps);
  EXPECT_EQ(messages_for([&] { static_cast<void>(area.allocate<int>(1)); }), 2 * steps);
  // A rank that is alone on its node sends its one batch in the message of its first step.
  const bool may_share = area.route(next) != Route::rma || !threads_may_take_turns_in_mpi();
  const std::size_t shared = count_on_node() == 1 && nodes > 1 && may_share ? 1 : 0;
  EXPECT_EQ(messages_for([&] {
              dma.put_value(word.on(next), 1);
              dma.fence();
            }),
            steps + far_next + far_previous - shared);
}

TEST_F(Traffic, OfAMillionRequestsTakesBoundedMemory) {
  constexpr std::size_t slots = 1000;
  const std::size_t requests = 1'000'000 / ranks;  // of each rank
  auto table = area.allocate<std::uint64_t>(slots * ranks);
  auto sums = area.allocate<std::uint64_t>(1);
  auto zeros = area.allocate<std::uint64_t>(slots);
  const std::array<std::uint64_t, 1> one{1};
  std::vector<std::uint64_t> got(slots, 9);
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };

  const std::size_t before = heap_bytes();
  std::size_t most = before;
  for (std::size_t i = 0; i < requests; ++i) {
    const auto target = static_cast<int>(i % ranks);
    const std::size_t slot = i / ranks * 7 % slots;
    dma.put_value(table.on(target).slice(me * slots + slot, 1), slot + 1);
    if (i % 499 == 0) dma.accumulate(sums.on(0), one, Op::sum);
    if (i % 503 == 0) dma.get(view(got).slice(i / 503 % slots, 1), zeros.on(target).slice(slot, 1));
    if (i % 5000 == 0) most = std::max(most, heap_bytes());
  }
  dma.fence();
  // Holding them all would take 24 bytes each. The limits allow 4 MiB open and as much in flight.
  EXPECT_LT(most - before, std::size_t{10} << 20U);
  for (std::size_t i = 0; i < table.size(); ++i) ASSERT_EQ(table.span()[i], i % slots + 1);
  EXPECT_EQ(sums.span()[0], rank == 0 ? ((requests - 1) / 499 + 1) * ranks : 0);
  EXPECT_EQ(got[0] + got[(requests - 1) / 503 % slots], 0U);
}

}  // namespace
}  // namespace transom::test

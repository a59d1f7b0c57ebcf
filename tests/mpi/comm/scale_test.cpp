// The collectives whose cost could grow with the job, counted.
#include "mpi/area/registry.hpp"
#include "mpi/comm/sparse_all_to_all.hpp"
#include "support/world.hpp"

#include <functional>
#include <iterator>

namespace transom::test {
namespace {

class Scale : public WithArea {
 protected:
  /// What this rank asks of MPI during `work`.
  template <class Work>
  static spy::Counts asked_during(Work work) {
    using spy::Counts;
    const Counts before = spy::counts();
    work();
    Counts after = spy::counts();
    for (const auto count : {&Counts::comparisons, &Counts::all_to_alls, &Counts::bytes_gathered,
                             &Counts::bytes_reduced, &Counts::synchronous_sends}) {
      after.*count -= before.*count;
    }
    return after;
  }

  void keep_the_others_waiting() const {
    barrier_in_plain_mpi();
    if (rank == last) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }

  const detail::Team& team = detail::Access::inside(area)->context("a test").team;
};

TEST_F(Scale, ALongWaitComparesEachAreasRanksOnce) {
  keep_the_others_waiting();
  EXPECT_EQ(asked_during([&] { dma.fence(); }).comparisons, 0U);

  keep_the_others_waiting();
  const spy::Counts seen = asked_during(
      [] { static_cast<void>(detail::Registry::instance().make_team(MPI_COMM_WORLD, {})); });
  EXPECT_LE(seen.comparisons, seen.windows_live);  // each area has a window
}

TEST_F(Scale, UnequalSizesGatherOnlyWhatDiffers) {
  const auto expect_words = [&](std::size_t words, auto make) {
    static_cast<void>(make());  // so that the area has grown
    dma.fence();
    const spy::Counts seen = asked_during(make);
    EXPECT_EQ(seen.bytes_gathered, one_node ? 0 : 8 * words);  // one node uses shared memory
    EXPECT_LE(seen.bytes_reduced, 16U);                        // which blocks were freed
  };
  expect_words(0, [&] { return area.allocate<int>(7); });
  expect_words(1, [&] { return area.allocate<int>(me); });

  // The second of two very unequal buffers begins at another offset on rank 0.
  area.trim();
  const std::size_t skewed = rank == 0 ? 20'000 : 1;
  const auto first = area.allocate<int>(skewed);
  expect_words(2, [&] { return area.allocate<int>(skewed); });
  const auto second = area.allocate<int>(skewed);
  dma.put_value(second.on(next).slice(second.on(next).size() - 1, 1), rank + 1);
  dma.fence();
  EXPECT_EQ(second.span().back(), previous + 1);
}

TEST_F(Scale, AMeshIsBuiltAmongNeighbours) {
  const std::array owned{256 * rank + 2, 256 * rank + 1};
  const std::array ghosts{256 * next + 1};
  std::vector<int> field{0, rank, -1};
  const spy::Counts seen = asked_during([&] { Halo(dma, Mesh{owned, ghosts}).exchange(field); });
  EXPECT_EQ(field.back(), next);
  EXPECT_EQ(seen.all_to_alls, 0U);
  EXPECT_EQ(sum_over_ranks(static_cast<std::int64_t>(seen.synchronous_sends)), 4 * size);
}

TEST_F(Scale, AMeshOfRangesNeedsNoDirectory) {
  const std::array ghosts{1'000'000'000L * next + 7};
  const Mesh mesh{.owned = IndexRange{1'000'000'000L * rank, 1'000'000'000}, .ghosts = ghosts};
  EXPECT_EQ(asked_during([&] { Halo(dma, mesh); }).synchronous_sends, 1U);
}

TEST_F(Scale, ACheckedFenceSendsOnlyToItsTargets) {
  SKIP_UNLESS(!one_node && size <= 8);  // a larger job takes long to build an area on few cores
  WindowArea checked(MPI_COMM_WORLD, {.check = true});
  {
    const auto word = checked.allocate<int>(1);
    Engine engine(checked);
    EXPECT_EQ(asked_during([&] { engine.fence(); }).synchronous_sends, 0U);
    engine.put_value(word.on(next), 1);
    const spy::Counts seen = asked_during([&] { engine.fence(); });
    EXPECT_EQ(seen.all_to_alls, 0U);
    EXPECT_EQ(seen.synchronous_sends, std::ranges::binary_search(area.node_ranks(), next) ? 0 : 1);
  }
  checked.close();
}

TEST_F(Scale, AReductionAndAnEmptyExchangeAreOneRoundEach) {
  SKIP_UNLESS(area.route(next) != Route::gasnet && !is_set("TRANSOM_PROGRESS_THREAD"));
  Mailbox<int> mail(dma);
  const auto messages_of = [&](auto work) {
    dma.fence();
    const std::size_t before = spy::counts().messages;
    EXPECT_EQ(asked_during(work).all_to_alls, 0U);
    return spy::counts().messages - before;
  };
  const std::size_t of_round = messages_of([&] { EXPECT_EQ(dma.all_reduce(1, Op::sum), size); });
  EXPECT_LT(1U << of_round, 2 * ranks);
  EXPECT_EQ(messages_of([&] { mail.exchange([](int, std::span<const int>) {}); }), of_round);
}

struct Letter {
  int to, from, round, number;
  bool operator==(const Letter&) const = default;
};

TEST_F(Scale, SparseExchangesInARowKeepTheirOrderAndDoNotMix) {
  const auto letters_of = [&](int from, int round) {
    std::vector<Letter> letters(static_cast<std::size_t>((from + round) % 4 * 5));
    for (int number = 0; Letter & letter : letters) {
      letter = {(from + round + number % 2) % size, from, round, number};
      ++number;
    }
    return letters;
  };
  const std::size_t usual = std::exchange(detail::largest_call, 3 * sizeof(Letter) + 1);
  for (int round = 0; round < 12; ++round) {
    std::vector<Letter> expected;
    for (int from = 0; from < size; ++from) {
      std::ranges::copy_if(letters_of(from, round), std::back_inserter(expected),
                           [&](const Letter& letter) { return letter.to == rank; });
    }
    EXPECT_TRUE(sparse_all_to_all(team, letters_of(rank, round), std::mem_fn(&Letter::to)) ==
                expected);
  }
  const detail::EntriesByRank<Letter> in_pieces{{next, letters_of(3, 0)}};
  EXPECT_TRUE(sparse_all_to_all(team, in_pieces)[previous] == letters_of(3, 0));
  detail::largest_call = usual;
  barrier_in_plain_mpi();
}

/// Stands for an entry for which a rank has no memory.
struct Fragile {
  static inline bool is_room_refused = false;
  Fragile() {
    if (is_room_refused) throw OutOfMemory("no room to receive");
  }
  int value = 0;
};

TEST_F(Scale, ASparseExchangeFailsOnAllRanksOrNone) {
  const std::vector<Fragile> entries(3);
  const auto to_next = [&](const Fragile& /*entry*/) { return next; };
  const auto failing = [&](const Fragile& /*entry*/) {
    return rank == last ? throw OutOfMemory("no room to send") : next;
  };
  EXPECT_THROW(static_cast<void>(sparse_all_to_all(team, entries, failing)), OutOfMemory);
  Fragile::is_room_refused = rank == last;
  EXPECT_THROW(static_cast<void>(sparse_all_to_all(team, entries, to_next)), OutOfMemory);
  Fragile::is_room_refused = false;
  EXPECT_EQ(sparse_all_to_all(team, entries, to_next).size(), entries.size());
}

}  // namespace
}  // namespace transom::test

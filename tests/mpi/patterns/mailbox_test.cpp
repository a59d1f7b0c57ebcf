#include "support/file_size_limit.hpp"
#include "support/world.hpp"

#include <stdexcept>

namespace transom::test {
namespace {

class Mailboxes : public WithArea {
 protected:
  /// A handler for items that count up from 0 for each sender.
  auto counting_handler() {
    return [this](int from, std::span<const int> items) {
      int& count = had.at(static_cast<std::size_t>(from));
      EXPECT_FALSE(items.empty());
      EXPECT_TRUE(std::ranges::equal(items, counting(items.size(), count))) << "from " << from;
      count += static_cast<int>(items.size());
    };
  }

  void push_next(int to, std::size_t count) {
    int& first = sent.at(static_cast<std::size_t>(to));
    mail.push(to, counting(count, first));
    first += static_cast<int>(count);
  }

  Mailbox<int> mail{dma};
  std::vector<int> sent = std::vector<int>(ranks);
  std::vector<int> had = sent;
};

class FewMailboxes : public Mailboxes {};

TEST_F(Mailboxes, HandleEachItemOnceAndInOrder) {
  int total = 0;
  for (const std::size_t count : {0U, 1U, 700U, 40'000U, 0U, 3U}) {
    for (int to = 0; to < size; ++to) {
      mail.push(to, sent[static_cast<std::size_t>(to)]++);
      push_next(to, count);
      for (int i = 0; i < 300; ++i) mail.push(to, sent[static_cast<std::size_t>(to)]++);
    }
    total += 301 + static_cast<int>(count);
    mail.exchange(counting_handler());
    EXPECT_EQ(had, std::vector(ranks, total));
    mail.exchange([](int, std::span<const int>) { FAIL() << "nothing was pushed"; });
  }
}

TEST_F(FewMailboxes, HandleWhatHandlersPush) {
  constexpr int hops = 12;
  int handled = 0;
  mail.push(next, hops);
  mail.exchange([&](int /*from*/, std::span<const int> items) {
    for (const int left : items) {
      ++handled;
      if (left > 1) mail.push((rank + left) % size, left - 1);
    }
  });
  EXPECT_EQ(handled, hops);
}

TEST_F(Mailboxes, LetAHandlerPushMoreThanItReads) {
  push_next(rank, 1);
  mail.exchange([&, count = counting_handler()](int from, std::span<const int> items) {
    if (sent[me] < 30'000) push_next(rank, 3 * items.size());
    count(from, items);
  });
  EXPECT_EQ(had[me], sent[me]);
}

// Rank 0 is in plain MPI while the others push far more than may be in flight.
TEST_F(Mailboxes, LoseNothingToOneSlowReceiver) {
  constexpr int count = 900'000;
  const std::vector<int> ones(count / 3, 1);
  for (int i = 0; i < 3; ++i) mail.push(0, ones);
  barrier_in_plain_mpi();
  if (rank == 0) dawdle();
  std::size_t handled = 0;
  mail.exchange([&](int /*from*/, std::span<const int> items) {
    dawdle();
    handled += items.size();
    EXPECT_EQ(std::memcmp(items.data(), items.data() + 1, items.size_bytes() - sizeof(int)), 0);
  });
  EXPECT_EQ(handled, rank == 0 ? count * ranks : 0);
}

TEST_F(Mailboxes, UseTheSameSharedMemoryForEachBurst) {
  const std::vector<int> burst(200'000);
  const ScopedFileSizeLimit limit(3 * detail::mib);
  std::size_t handled = 0;
  for (int i = 0; i < 4 * 17; ++i) {
    if (rank == 0 && i % 17 == 0) mail.push(0, burst);
    mail.exchange([&](int /*from*/, std::span<const int> items) { handled += items.size(); });
  }
  EXPECT_EQ(handled, rank == 0 ? 4 * burst.size() : 0);
}

TEST_F(FewMailboxes, SendMessagesOnANodeWhoseRanksCannotShareAFile) {
  {
    const auto limit = rank == last ? std::make_unique<ScopedFileSizeLimit>(0) : nullptr;
    mail = Mailbox<int>(dma);
  }
  const std::size_t before = spy::counts().messages;
  for (const std::size_t count : {3U, 100'000U}) {
    for (int to = 0; to < size; ++to) push_next(to, count);
    mail.exchange(counting_handler());
  }
  EXPECT_EQ(had, std::vector(ranks, 100'003));
  EXPECT_TRUE(rank != last || spy::counts().messages > before);
}

TEST_F(Mailboxes, AlignTheirItems) {
  struct alignas(256) Wide {
    std::array<char, 70'000> text;
  };
  Mailbox<Wide> wide(dma);
  const auto item = std::make_unique<Wide>();
  item->text.back() = static_cast<char>(rank);
  wide.push(next, *item);
  int handled = 0;
  wide.exchange([&](int from, std::span<const Wide> items) {
    handled += static_cast<int>(items.size());
    EXPECT_EQ(detail::address_of(items.data()) % 256, 0U);
    EXPECT_EQ(items[0].text.back(), from);
  });
  EXPECT_EQ(handled, 1);
}

TEST_F(Mailboxes, KeepTheirItemsApart) {
  Mailbox<int> first(dma);
  Mailbox<int> dropped(dma);
  first.push(next, -1);
  dropped.push(next, -2);
  push_next(next, 2);
  dropped = std::move(first);
  mail.exchange(counting_handler());
  EXPECT_EQ(had[static_cast<std::size_t>(previous)], 2);
  std::vector<int> got;
  dropped.exchange(
      [&](int, std::span<const int> items) { got.assign(items.begin(), items.end()); });
  EXPECT_EQ(got, std::vector{-1});
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_ERROR(InvalidState, first.push(0, 1), "moved from");
}

TEST_F(Mailboxes, PassAHandlersExceptionOnAndKeepTheRest) {
  for (const std::size_t count : {5U, 30'000U}) {
    for (int to = 0; to < size; ++to) push_next(to, count);
    bool has_pushed = false;
    const auto failing = [&, handle = counting_handler()](int from, std::span<const int> items) {
      handle(from, items);
      for (int to = 0; to < size && !has_pushed; ++to) push_next(to, count);
      has_pushed = true;
      if (rank == last) throw std::domain_error("planted");
    };
    if (rank == last) {
      EXPECT_THROW(mail.exchange(failing), std::domain_error);
    } else {
      EXPECT_ERROR(PeerError, mail.exchange(failing), "handler on rank " + std::to_string(last));
    }
    for (int to = 0; to < size; ++to) push_next(to, has_pushed ? 1 : count + 1);
    mail.exchange(counting_handler());
    EXPECT_EQ(had, sent);
  }
}

TEST_F(Mailboxes, MayBeDestroyedWithItemsOnTheirWay) {
  push_next(next, 1);
  const auto failing = [&](int, std::span<const int>) {
    push_next(next, 100'000);
    throw Error("planted");
  };
  EXPECT_THROW(mail.exchange(failing), Error);
  mail = Mailbox<int>(dma);
  mail.exchange([](int, std::span<const int>) { FAIL() << "these were for the old mailbox"; });
}

TEST_F(Mailboxes, RefuseMisuseAndLoseNothing) {
  EXPECT_ERROR(InvalidArgument, mail.push(size, 1), "push", "rank " + std::to_string(size));
  EXPECT_ERROR(InvalidArgument, mail.push(-1, 1), "rank -1");
  push_next(next, 3);
  if (size > 1) {
    Mailbox<int> other(dma);
    EXPECT_ERROR(PeerError, rank == 0 ? dma.fence() : mail.exchange(counting_handler()), "fence",
                 "exchange");
    push_next(next, 3);
    EXPECT_ERROR(PeerError, (rank == 0 ? other : mail).exchange(counting_handler()),
                 "mailbox number");
    EXPECT_ERROR(InvalidArgument, rank == 0 ? (void)Mailbox<int>(dma) : (void)Mailbox<double>(dma),
                 "int32_t", "double");
  }
  mail.exchange([&, handle = counting_handler()](int from, std::span<const int> items) {
    EXPECT_ERROR(InvalidState, mail.exchange(handle), "a handler cannot");
    handle(from, items);
  });
  EXPECT_EQ(had[static_cast<std::size_t>(previous)], sent[static_cast<std::size_t>(next)]);
}

}  // namespace
}  // namespace transom::test

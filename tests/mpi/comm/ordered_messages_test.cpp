#include "mpi/comm/ordered_messages.hpp"

#include "support/world.hpp"

namespace transom::test {
namespace {

using detail::OrderedMessages;
using detail::ReceiveRing;

class Messages : public WithArea, public OrderedMessages::Receiver {
 protected:
  bool deliver(int source, std::span<const std::byte> message) override {
    if (is_refusing) return false;
    const auto body = message.subspan(sizeof(OrderedMessages::Frame));
    EXPECT_EQ(std::ranges::count(body, std::byte{7}), std::ssize(body));
    sizes[source].push_back(body.size());
    ++delivered;
    return true;
  }

  void send(int to, std::size_t bytes) {
    detail::Outgoing outgoing;
    outgoing.message.append(OrderedMessages::Frame{});
    std::memset(outgoing.message.extend(bytes), 7, bytes);
    messages.send(to, outgoing);
    messages.release(std::move(outgoing));
  }

  void receive(std::size_t count) {
    while (delivered < count || !messages.reap()) {
      if (!messages.progress(1)) std::this_thread::yield();
    }
    barrier_in_plain_mpi();
  }

  static constexpr OrderedMessages::Tags tags{1001, 1002};
  OrderedMessages messages{MPI_COMM_WORLD, tags, *this};
  std::map<int, std::vector<std::size_t>> sizes;
  std::size_t delivered = 0;
  bool is_refusing = false;
};

TEST_F(Messages, OfAnySizeArriveInOrderThoughTheirReceiverStalls) {
  constexpr std::size_t fits = ReceiveRing::slot_bytes - sizeof(OrderedMessages::Frame);
  const std::vector<std::size_t> sent{0, fits + 1, 1, fits, 300'000, 200'000, 8, 9, 10, 11, 12};
  for (const std::size_t bytes : sent) send(next, bytes);
  is_refusing = true;
  for (std::size_t arrived = 0; arrived < 5; std::this_thread::yield()) {
    if (messages.progress(1)) ++arrived;
  }
  is_refusing = false;
  receive(sent.size());
  EXPECT_EQ(sizes[previous], sent);
}

TEST_F(Messages, OfANewSenderAreFoundWithinAFewPollsAfterALongStream) {
  SKIP_UNLESS(size > 1);
  constexpr std::size_t stream = 20'000;
  for (std::size_t i = 0; rank == 0 && i < stream; ++i) send(last, 8);
  receive(rank == last ? stream : 0);
  if (rank != last) return;
  send(rank, 8);  // which is there at once
  int polls = 0;
  for (; sizes[rank].empty(); ++polls) messages.progress(1);
  EXPECT_LE(polls, 20);
  while (!messages.reap()) std::this_thread::yield();
}

TEST_F(Messages, ThatAreLargeMatchInOrderThoughAnnouncedOutOfOrder) {
  constexpr std::size_t count = 12;
  std::vector<std::size_t> sent;
  std::vector<std::vector<std::byte>> raw;
  for (std::size_t sequence = 1; sequence <= count; ++sequence) {
    sent.push_back(ReceiveRing::slot_bytes + 1000 * sequence);
    const OrderedMessages::Frame frame{sequence, sizeof frame + sent.back()};
    std::memcpy(raw.emplace_back(frame.bytes, std::byte{7}).data(), &frame, sizeof frame);
  }
  detail::RequestSet sends;
  for (std::size_t i = 0; i < count; ++i) {
    sends.send(std::span(raw[count - 1 - i]).first(sizeof(OrderedMessages::Frame)),
               {MPI_COMM_WORLD, next, tags.ring});
    sends.send(raw[i], {MPI_COMM_WORLD, next, tags.large});
  }
  receive(count);
  while (!sends.are_complete()) std::this_thread::yield();
  EXPECT_EQ(sizes[previous], sent);
}

TEST_F(Messages, ThatCompleteOutOfOrderAreDeliveredInOrder) {
  std::array<std::array<std::byte, 32>, 3> raw{};
  detail::RequestSet sends;
  for (const std::size_t sequence : {3U, 1U, 2U}) {
    auto& message = raw.at(sequence - 1);
    const OrderedMessages::Frame frame{sequence, sizeof frame + sequence};
    message.fill(std::byte{7});
    std::memcpy(message.data(), &frame, sizeof frame);
    sends.send(std::span(message).first(frame.bytes), {MPI_COMM_WORLD, next, tags.ring});
  }
  receive(3);
  while (!sends.are_complete()) std::this_thread::yield();
  EXPECT_EQ(sizes[previous], (std::vector<std::size_t>{1, 2, 3}));
}

// On many ranks the senders want more slots than there are, so receives are cancelled as well.
TEST_F(Messages, FromAllRanksShareABoundedRing) {
  constexpr std::size_t rounds = 6;
  for (std::size_t round = 0; round < rounds; ++round) {
    // The first few ranks fill the ring before the others begin.
    const int senders = round < 4 ? std::min(size, 8) : size;
    for (int to = 0; rank < senders && to < size; ++to) send(to, round);
    receive(delivered + static_cast<std::size_t>(senders));
  }
  for (int source = 0; source < size; ++source) {
    EXPECT_EQ(sizes[source],
              source < 8 ? counting(rounds, std::size_t{0}) : counting(2, std::size_t{4}));
  }
}

}  // namespace
}  // namespace transom::test

// The library's own heap memory, against the formula of docs/routes.md. MPI's is not in it, as MPI
// does not allocate with `new`.
#include "support/world.hpp"

#include <malloc.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::ptrdiff_t> heap_bytes = 0;
std::atomic<std::ptrdiff_t> receive_slots = 0;

/// The buffers of posted receives are counted apart.
void count(void* memory, std::ptrdiff_t sign) {
  constexpr std::size_t slot = transom::detail::ReceiveRing::slot_bytes;
  const std::size_t bytes = malloc_usable_size(memory);
  if (bytes >= slot && bytes < slot + 1024) {
    receive_slots += sign;
  } else {
    heap_bytes += sign * static_cast<std::ptrdiff_t>(bytes);
  }
}

}  // namespace

void* operator new(std::size_t bytes) {
  void* const memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  count(memory, 1);
  return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  count(memory, -1);
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

namespace transom::test {
namespace {

using Footprint = WithArea;

TEST_F(Footprint, DependsOnTheNodeAndNotOnTheJob) {
  const std::ptrdiff_t at_first = heap_bytes;
  const std::ptrdiff_t slots_at_first = receive_slots;
  WindowArea fresh(MPI_COMM_WORLD);
  Engine engine(fresh);
  engine.fence();
  const std::ptrdiff_t idle = heap_bytes - at_first;
  auto even = fresh.allocate<int>(1);
  const std::ptrdiff_t with_even = heap_bytes - at_first;
  const auto uneven = fresh.allocate<int>(me);
  const std::ptrdiff_t with_uneven = heap_bytes - at_first;

  // Talking to every rank leaves behind a few counts for each, and a bounded number of buffers.
  barrier_in_plain_mpi();
  for (int peer = 0; peer < size; ++peer) engine.accumulate(even.on(peer), even.view(), Op::max);
  engine.fence();
  barrier_in_plain_mpi();
  const std::ptrdiff_t after_talking = heap_bytes - at_first;

  if (rank == 0) {
    std::printf(
        "%d ranks, %d on the node: idle %td B, equal buffer %td B, unequal %td B, talk %td B\n",
        size, count_on_node(), idle, with_even - idle, with_uneven - with_even,
        after_talking - with_uneven);
  }
  // A message that a probe has found takes a slot too.
  const int most_slots = std::min(4 * size, int{detail::ReceiveRing::most_slots}) + 2;
  EXPECT_LE(receive_slots - slots_at_first, one_node ? 0 : most_slots);
  EXPECT_LE(idle, 10'240 + 100 * count_on_node() +
                      512 * static_cast<int>(std::bit_width(ranks / area.node_ranks().size() - 1)));
  EXPECT_LE(with_even - idle, 512);
  EXPECT_LE(with_uneven - with_even, 512 + 16 * size);
  EXPECT_LE(after_talking - with_uneven, 16'384 + 256 * size);
  fresh.close();
}

TEST_F(Footprint, OfADistributedArrayDoesNotDependOnTheJob) {
  static_cast<void>(DistributedArray<int>(area, {1}));
  const std::ptrdiff_t before = heap_bytes;
  const DistributedArray<int> uneven(area, {ranks + 1});
  EXPECT_LE(heap_bytes - before, 512);
}

TEST_F(Footprint, OfAMailboxShrinksAfterALargeExchange) {
  Mailbox<int> mail(dma);
  const std::vector<int> many(1'000'000);
  const auto exchange = [&](std::size_t count) {
    if (rank == 0) mail.push(last, std::span(many).first(count));
    mail.exchange([](int, std::span<const int>) {});
  };
  exchange(1);
  const std::ptrdiff_t before = heap_bytes;
  exchange(many.size());
  for (int i = 0; i < 16; ++i) exchange(1);
  dma.fence();
  exchange(0);  // in case the last item came early, and so was in the large buffer
  EXPECT_LE(heap_bytes - before, 200'000);
}

TEST_F(Footprint, OfAnExposedArrayListsTheRanksOnlyIfItsSizesDiffer) {
  std::vector<int> array(ranks);
  const auto freed_with = [&](std::size_t count) {
    auto exposed = area.expose(view(array).slice(0, count));
    dma.fence();
    const std::ptrdiff_t held = heap_bytes;
    exposed = {};
    return held - heap_bytes;
  };
  const std::ptrdiff_t by_equal = freed_with(1);
  EXPECT_GE(freed_with(me) - by_equal, size > 1 ? 16 * size : 0);
}

}  // namespace
}  // namespace transom::test

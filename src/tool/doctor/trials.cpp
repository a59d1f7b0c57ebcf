#include "tool/doctor/trials.hpp"

#include "tool/doctor/pattern.hpp"

#include <thread>

namespace transom::doctor {
namespace {

using Word = Pattern::Word;

/// `inbox(rank)` gives each rank's memory, of which `own` is this one's.
void exercise(WindowArea& area, std::span<const Word> own,
              const std::function<View<Word>(int)>& inbox) {
  Pattern pattern(area.rank());
  std::vector<Word> local(Pattern::words);
  const Signal arrived = area.signal();
  std::uint64_t signals = 0;
  Engine dma(area);
  const auto prepare = [&] {
    pattern.next_round();
    std::ranges::copy(pattern.of(area.rank()), local.begin());
  };

  for (const Shift& shift : shifts(area.rank(), area.size())) {
    const auto verify = [&](const char* how) { pattern.compare(own, shift.from, how); };
    const View<Word> there = inbox(shift.to);
    put_every_way(dma, there, view(local), prepare, verify);

    prepare();
    dma.put(there, local, arrived);
    dma.wait(arrived, ++signals);
    verify("a signalled put");
    dma.fence();

    std::ranges::fill(local, 0);
    dma.get(local, there).wait();
    pattern.compare(local, area.rank(), "a get");

    // Each undoes the one before.
    const Word first = dma.fetch_add(there.slice(0, 1), 1);
    dma.accumulate_value(there.slice(0, 1), 2, Op::sum).wait();
    dma.compare_exchange(there.slice(0, 1), first + 3, first);
    dma.fence();
    verify("atomics");
    dma.fence();
  }
  pattern.throw_if_wrong();
}

void exercise_buffer(WindowArea& area, const SharedBuffer<Word>& buffer) {
  exercise(area, buffer.span(), [&](int rank) { return buffer.on(rank); });
}

void exercise_heap(WindowArea& area) {
  const auto block = area.heap().allocate<Word>(Pattern::words);
  auto handles = area.allocate<HeapHandle<Word>>(1);
  handles.span()[0] = block.handle();
  Engine dma(area);
  dma.fence();
  exercise(area, block.span(), [&](int rank) {
    HeapHandle<Word> handle;
    dma.get(view(&handle, 1), handles.on(rank)).wait();
    return area.heap().view(handle);
  });
}

}  // namespace

WindowAreaOptions trial_options(std::optional<Route> route) {
  return {.route = route,
          .progress_thread = false,
          .heap_bytes = Pattern::words * sizeof(Word),
          .timeout = no_timeout,
          .check = false};
}

std::vector<Exercise> host_exercises() {
  return {{"allocated",
           [](WindowArea& area) { exercise_buffer(area, area.allocate<Word>(Pattern::words)); }},
          {"heap", exercise_heap},
          {"exposed", [memory = std::vector<Word>(Pattern::words)](WindowArea& area) mutable {
             exercise_buffer(area, area.expose(memory));
           }}};
}

BusyTarget try_busy_target(WindowArea& area, int target) {
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds busy(0.3);
  const auto inbox = area.allocate<Word>(512);
  const std::vector<Word> data(inbox.size());
  Engine dma(area);
  if (area.rank() == 0) dma.put(inbox.on(target), data).wait();  // which may have to connect
  dma.fence();

  Seconds took{};
  if (area.rank() == target) std::this_thread::sleep_for(busy * 1.2);
  if (area.rank() == 0) {
    std::this_thread::sleep_for(busy * 0.2);
    const auto start = std::chrono::steady_clock::now();
    dma.put(inbox.on(target), data).wait();
    took = std::chrono::steady_clock::now() - start;
  }
  dma.fence();
  return {target, took < busy / 2, took.count(), busy.count()};
}

}  // namespace transom::doctor

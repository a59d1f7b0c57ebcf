#include "tool/doctor/checks.hpp"

#include "tool/doctor/atomics.hpp"
#include "tool/doctor/test_data.hpp"

#include <memory>
#include <thread>

namespace transom::doctor {
namespace {

using Word = Pattern::Word;

/// Each kind of memory has a `use<T>(area, count, trial)`, which calls `trial(own, inbox)` with
/// this rank's `count` elements, and with a function that gives any rank's.
struct AllocatedMemory {
  template <class T, class Trial>
  void use(WindowArea& area, std::size_t count, Trial trial) {
    auto buffer = area.allocate<T>(count);
    trial(buffer.span(), [&](int rank) { return buffer.on(rank); });
  }
};

struct HeapMemory {
  template <class T, class Trial>
  void use(WindowArea& area, std::size_t count, Trial trial) {
    auto block = area.heap().allocate<T>(count);
    auto handles = area.allocate<HeapHandle<T>>(1);
    handles.span()[0] = block.handle();
    Engine dma(area);
    dma.fence();
    trial(block.span(), [&](int rank) {
      HeapHandle<T> handle;
      dma.get(view(&handle, 1), handles.on(rank)).wait();
      return area.heap().view(handle);
    });
  }
};

class ExposedMemory {
 public:
  template <class T, class Trial>
  void use(WindowArea& area, std::size_t count, Trial trial) {
    const auto array = std::make_shared<std::vector<T>>(count);
    arrays_.push_back(array);
    auto buffer = area.expose(*array);
    trial(buffer.span(), [&](int rank) { return buffer.on(rank); });
  }

 private:
  std::vector<std::shared_ptr<void>> arrays_;  // which peers may reach until the area is closed
};

void try_copies(WindowArea& area, Pattern& pattern, std::span<const Word> own,
                const std::function<View<Word>(int)>& inbox) {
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
    dma.fence();
  }
}

template <class... Types, class Memory>
void try_atomics(WindowArea& area, Memory& memory, WrongAtomics& wrong) {
  const auto on_type = [&]<class T>(std::span<T> own, const auto& inbox) {
    AtomicsTrial<T> trial(area, wrong);
    for (const Shift& shift : shifts(area.rank(), area.size())) trial.run(own, inbox(shift.to));
  };
  (memory.template use<Types>(area, AtomicsTrial<Types>::elements, on_type), ...);
}

template <class Memory>
Exercise exercise_of(const char* name) {
  return {name, [memory = Memory()](WindowArea& area) mutable {
            Pattern pattern(area.rank());
            memory.template use<Word>(area, Pattern::words, [&](auto own, const auto& inbox) {
              try_copies(area, pattern, own, inbox);
            });
            WrongAtomics wrong;
            try_atomics<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, float, double>(
                area, memory, wrong);
            pattern.throw_if_wrong();
            wrong.throw_if_any();
          }};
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
  return {exercise_of<AllocatedMemory>("allocated"), exercise_of<HeapMemory>("heap"),
          exercise_of<ExposedMemory>("exposed")};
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

#include "tool/doctor/checks.hpp"

#include "tool/doctor/atomics.hpp"
#include "tool/doctor/test_data.hpp"

#include <memory>
#include <thread>

namespace transom::doctor {
namespace {

/// Each kind of memory has a `use<T>(area, count, check)`. It calls `check(own, target_of)` with
/// this rank's `count` elements, and with a function that returns a view of any rank's.
struct AllocatedMemory {
  template <class T, class Check>
  void use(WindowArea& area, std::size_t count, Check check) {
    auto buffer = area.allocate<T>(count);
    check(buffer.span(), [&](int rank) { return buffer.on(rank); });
  }
};

struct HeapMemory {
  template <class T, class Check>
  void use(WindowArea& area, std::size_t count, Check check) {
    auto block = area.heap().allocate<T>(count);
    auto handles = area.allocate<HeapHandle<T>>(1);
    handles.span()[0] = block.handle();
    Engine dma(area);
    dma.fence();
    check(block.span(), [&](int rank) {
      HeapHandle<T> handle;
      dma.get(view(&handle, 1), handles.on(rank)).wait();
      return area.heap().view(handle);
    });
  }
};

class ExposedMemory {
 public:
  template <class T, class Check>
  void use(WindowArea& area, std::size_t count, Check check) {
    const auto array = std::make_shared<std::vector<T>>(count);
    arrays_.push_back(array);
    auto buffer = area.expose(*array);
    check(buffer.span(), [&](int rank) { return buffer.on(rank); });
  }

 private:
  std::vector<std::shared_ptr<void>> arrays_;  // Peers may access these until the area is closed.
};

void check_copies(WindowArea& area, TestData& test_data, std::span<const Word> own,
                  const std::function<View<Word>(int)>& target_of) {
  std::vector<Word> local(TestData::words);
  const Signal arrived = area.signal();
  std::uint64_t signals = 0;
  Engine dma(area);
  const auto prepare = [&] {
    test_data.next_round();
    std::ranges::copy(test_data.of(area.rank()), local.begin());
  };

  for (const Shift& shift : shifts(area.rank(), area.size())) {
    const auto verify = [&](const char* how) { test_data.compare(own, shift.from, how); };
    const View<Word> remote = target_of(shift.to);
    put_in_each_way(dma, remote, view(local), arrived, signals, prepare, verify);

    std::ranges::fill(local, 0);
    dma.get(local, remote).wait();
    test_data.compare(local, area.rank(), "a get");
    dma.fence();
  }
}

template <class... Types, class Memory>
void check_atomics(WindowArea& area, Memory& memory, AtomicErrors& errors) {
  const auto on_type = [&]<class T>(std::span<T> own, const auto& target_of) {
    AtomicsCheck<T> check(area, errors);
    for (const Shift& shift : shifts(area.rank(), area.size())) check.run(own, target_of(shift.to));
  };
  (memory.template use<Types>(area, AtomicsCheck<Types>::elements, on_type), ...);
}

template <class Memory>
CopyCheck make_check(const char* name) {
  return {name, [memory = Memory()](WindowArea& area) mutable {
            TestData test_data(area.rank());
            memory.template use<Word>(area, TestData::words, [&](auto own, const auto& target_of) {
              check_copies(area, test_data, own, target_of);
            });
            AtomicErrors errors;
            check_atomics<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, float, double>(
                area, memory, errors);
            test_data.throw_if_wrong();
            errors.throw_if_any();
          }};
}

}  // namespace

WindowAreaOptions check_area_options(std::optional<Route> route) {
  return {.route = route,
          .progress_thread = false,
          .heap_bytes = TestData::words * sizeof(Word),
          .timeout = no_timeout,
          .check = false};
}

std::vector<CopyCheck> host_checks() {
  return {make_check<AllocatedMemory>("allocated"), make_check<HeapMemory>("heap"),
          make_check<ExposedMemory>("exposed")};
}

BusyTarget check_busy_target(WindowArea& area, int target) {
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds busy(0.3);
  const auto buffer = area.allocate<Word>(512);
  const std::vector<Word> data(buffer.size());
  Engine dma(area);
  // This untimed put sets up the connection.
  if (area.rank() == 0) dma.put(buffer.on(target), data).wait();
  dma.fence();

  Seconds took{};
  if (area.rank() == target) std::this_thread::sleep_for(busy * 1.2);
  if (area.rank() == 0) {
    std::this_thread::sleep_for(busy * 0.2);
    const auto start = std::chrono::steady_clock::now();
    dma.put(buffer.on(target), data).wait();
    took = std::chrono::steady_clock::now() - start;
  }
  dma.fence();
  return {target, took < busy / 2, took.count(), busy.count()};
}

}  // namespace transom::doctor

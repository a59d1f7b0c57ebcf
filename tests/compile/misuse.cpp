// Each line must compile as it stands, and must not once its wrong half is chosen by -DMISUSE=n.
// A line that ends in a comment must then give one error, which has those words.
#include <transom/mpi.hpp>

#include <array>
#include <utility>
#include <vector>

#ifndef MISUSE
#define MISUSE 0
#endif

namespace {

/// The second argument in case `Case`, and otherwise the first.
template <int Case, class Right, class Wrong>
decltype(auto) pick(Right&& right, Wrong&& wrong) {
  if constexpr (Case == MISUSE) {
    return std::forward<Wrong>(wrong);
  } else {
    return std::forward<Right>(right);
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-use-after-move): this is never run
void use(transom::WindowArea& area, transom::Engine& dma, transom::Signal& signal) {
  auto ints = area.allocate<int>(4);
  auto shorts = area.allocate<short>(4);
  std::vector<int> values(4);
  const std::vector<int> fixed(4);
  std::vector<unsigned> others(4);

  // Different element types, a const destination, and a pointer.
  dma.put(ints.on(0), pick<1>(values, others));          // must have the same element type
  dma.get(pick<2>(values, fixed), ints.on(0));           // the destination is const
  dma.put(ints.on(0), pick<23>(values, values.data()));  // a pointer has no length

  // An owning temporary as either side, or as indices.
  dma.put(ints.on(0), pick<3>(values, std::vector<int>(4)));
  dma.get(pick<4>(values, std::vector<int>(4)), ints.on(0));
  dma.put(ints.on(0), pick<5>(ints, area.allocate<int>(4)));
  dma.put(ints.on(0), transom::view(pick<6>(values, std::array<int, 4>())));
  dma.put(ints.on(0), transom::view(values).select(pick<7>(fixed, std::vector<int>(4))));

  // A way into a temporary buffer.
  static_cast<void>(pick<8>(ints, area.allocate<int>(4)).on(0));
  static_cast<void>(pick<9>(ints, area.allocate<int>(4)).view());
  static_cast<void>(pick<10>(ints, area.allocate<int>(4)).span());
  static_cast<void>(pick<11>(ints, area.allocate<int>(4)).span(0));
  static_cast<void>(pick<12>(ints, area.allocate<int>(4)).data());
  [[maybe_unused]] const transom::View<const int> converted = pick<13>(ints, area.allocate<int>(4));

  static_cast<void>(area.expose(pick<20>(values, std::vector<int>(4))));

  // A halo's field that is const, a pointer, or a temporary.
  transom::Halo halo(dma, transom::Mesh());
  halo.exchange(pick<21>(values, fixed));                   // a field must not be const
  halo.exchange(ints, pick<24>(values, values.data()));     // a pointer has no length
  halo.start(ints, pick<22>(values, std::vector<int>(4)));  // is no temporary

  // A redistribution into constants, or between types.
  transom::Redistribution plan(dma, transom::Box<1>(), transom::Box<1>());
  plan.run(pick<31>(values, fixed), fixed);   // must not be const
  plan.run(values, pick<32>(fixed, shorts));  // the same type of element

  // Types that cannot be moved as bytes, or updated atomically.
  static_cast<void>(area.allocate<std::remove_reference_t<decltype(pick<14>(0, values))>>(1));
  dma.fetch_add(pick<15>(ints, shorts).on(0), 1);  // integers of 4 or 8 bytes
  auto& summed = pick<25>(ints, shorts);           // accumulate takes only
  dma.accumulate(summed.on(0), summed, transom::Op::sum);

  // A distributed array that is a temporary or has other cells, and a reduction of constants.
  const transom::DistributedArray<int> table(area, {4});
  static_cast<void>(pick<28>(table, transom::DistributedArray<int>(area, {4})).select(values));
  dma.put(table.box({0}, {4}), pick<29>(values, shorts));     // the same element type
  dma.all_reduce(pick<30>(values, fixed), transom::Op::sum);  // cannot be const

  // A heap that is moved out of its area.
  transom::HostArea host;
  transom::Area taken(std::move(pick<26>(host, area.heap())));
  taken = std::move(pick<27>(host, area.heap()));

  // A copy of an owner.
  const auto buffer = pick<16>(std::move(ints), ints);
  const auto counter = pick<17>(std::move(signal), signal);
  const auto engine = pick<18>(std::move(dma), dma);
  const auto memory = pick<19>(std::move(area), area);
}
// NOLINTEND(bugprone-use-after-move)

#include "cuda/with_gpu.hpp"

#include <complex>
#include <limits>

namespace transom::test {
namespace {

class StreamAccumulates : public WithGpu {
 protected:
  /// Each rank combines `value(rank)` into a word of the last rank, which starts as `first`.
  template <class T, class Value, class Combine>
  void expect_all_ranks(Op op, T first, Value value, Combine combine) {
    auto word = gpu.allocate<T>(1);
    const Signal arrived = gpu.signal();
    engine.put_value(word, first);
    engine.fence();
    const std::vector<T> own{static_cast<T>(value(rank))};
    engine.accumulate(word.on(last), own, op, arrived);
    engine.progress();
    if (rank == last) engine.wait(arrived, ranks);
    for (int other = 0; other < size; ++other) first = combine(first, static_cast<T>(value(other)));
    const T found = read(word)[0];
    EXPECT_TRUE(rank != last || found == first) << static_cast<int>(op);
  }

  template <class T>
  void expect_arithmetic() {
    const auto either_sign = [](int of) { return of % 2 == 0 ? -3 - of : 7 + of; };
    expect_all_ranks<T>(Op::sum, 5, either_sign, std::plus<T>());
    expect_all_ranks<T>(Op::min, 5, either_sign, std::ranges::min);
    expect_all_ranks<T>(Op::max, 5, either_sign, std::ranges::max);
  }

  template <class T>
  void expect_all_operations() {
    expect_arithmetic<T>();
    const auto bits = [](int of) { return 3 << of; };
    expect_all_ranks<T>(
        Op::bit_and, 0x16, [&](int of) { return ~bits(of); }, std::bit_and<T>());
    expect_all_ranks<T>(Op::bit_or, 0x41, bits, std::bit_or<T>());
    expect_all_ranks<T>(Op::bit_xor, 0x41, bits, std::bit_xor<T>());
  }
};

TEST_F(StreamAccumulates, ApplyEveryOperationToEveryType) {
  expect_all_operations<std::int32_t>();
  expect_all_operations<std::uint64_t>();
  expect_arithmetic<std::uint32_t>();
  expect_arithmetic<std::int64_t>();
  expect_arithmetic<float>();
  expect_arithmetic<double>();
  using Complex = std::complex<double>;
  expect_all_ranks<Complex>(
      Op::sum, {1, 2}, [](int of) { return Complex(of, -4); }, std::plus());
}

TEST_F(StreamAccumulates, KeepSubnormalNumbers) {
  const auto tiny = [](int /*of*/) { return std::numeric_limits<float>::denorm_min(); };
  expect_all_ranks<float>(Op::sum, tiny(0), tiny, std::plus());
}

TEST_F(StreamAccumulates, OfAllRanksAtOnceLoseNothing) {
  constexpr std::size_t count = 20'000;  // several chunks, if it is staged
  constexpr int rounds = 3;
  auto source = gpu.allocate<int>(count);
  auto sums = gpu.allocate<int>(2 * count);
  fill(source, 0);
  const auto odd = sums.on(0).shape(count, 2).box({0, 1}, {count, 1});
  for (int round = 0; round < rounds; ++round) engine.accumulate(odd, source, Op::sum);
  engine.fence();
  std::vector<int> expected(2 * count);
  for (std::size_t i = 0; i < count && rank == 0; ++i)
    expected[2 * i + 1] = rounds * size * static_cast<int>(i);
  EXPECT_TRUE(read(sums) == expected);
}

TEST_F(StreamAccumulates, AddAllValuesOfARepeatedIndex) {
  auto bins = gpu.allocate<int>(3);
  auto values = gpu.allocate<int>(1000);
  auto indices = gpu.allocate<int>(1000);
  fill(values, 1);
  engine.put_value(indices.view().slice(9, 1), 2);
  engine.accumulate(bins.view().select(indices), values, Op::sum);
  EXPECT_EQ(read(bins), (std::vector{500'500 - 10, 0, 10}));
}

TEST_F(StreamAccumulates, RefuseWhatWouldNotBeAtomic) {
  auto on_host = area.allocate<int>(1, {.name = "count"});
  auto on_device = gpu.allocate<float>(1);
  const std::array one{1};
  EXPECT_ERROR(InvalidArgument, engine.accumulate(on_host.on(next), one, Op::sum), "device buffer",
               "count");
  EXPECT_ERROR(InvalidArgument, engine.accumulate(on_device.on(next), on_device, Op::bit_or),
               "bitwise");
}

}  // namespace
}  // namespace transom::test

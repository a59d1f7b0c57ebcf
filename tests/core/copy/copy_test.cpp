#include "core/copy/copy.hpp"

#include "core/copy/combine.hpp"
#include "support/matchers.hpp"
#include "support/operations.hpp"
#include "support/random_views.hpp"

#include <algorithm>
#include <numeric>

namespace transom::test {

extern const detail::Kernels split_wide_kernels;

namespace {

using detail::Kernels;

std::vector<const Kernels*> kernel_sets() {
  auto sets = detail::supported_kernels();
  sets.push_back(&split_wide_kernels);
  return sets;
}

template <std::size_t Bytes>
using Cell = std::array<unsigned char, Bytes>;

class Copies : public ::testing::TestWithParam<const Kernels*> {
 protected:
  template <class To, class From>
  static void copy(const To& to, const From& from) {
    detail::copy({"put", detail::Access::descriptor(to), detail::Access::descriptor(from)},
                 *GetParam());
  }

  template <class T>
  std::vector<T> noise(std::size_t count) {
    std::vector<T> values(count);
    auto state = static_cast<std::uint32_t>(random());
    for (std::byte& byte : std::as_writable_bytes(std::span(values))) {
      state = state * 1664525U + 1013904223U;
      byte = static_cast<std::byte>(state >> 24U);
    }
    return values;
  }

  /// Random boxes, and lists that repeat elements.
  template <class T>
  void compare_combining(Op op) {
    const auto small = [&](std::size_t count) {
      std::vector<T> values(count);
      for (T& value : values) value = static_cast<T>(static_cast<int>(below(random, 99)) - 49);
      return values;
    };
    std::vector<T> sums = small(2000);
    const std::vector<T> values = small(2000);
    for (int round = 0; round < 20; ++round) {
      const Triple extents = random_extents(random, 75);
      const RandomBox to(random, extents, sums.size());
      const RandomBox from(random, extents, sums.size());
      if (!to.fits() || !from.fits()) continue;
      std::vector<std::size_t> written = to.positions();
      const std::vector<std::size_t> read = from.positions();
      if (round % 2 == 1) std::ranges::generate(written, [&] { return below(random, 60); });
      std::vector<T> expected = sums;
      for (std::size_t i = 0; i < read.size(); ++i) {
        expected[written[i]] = result_of(op, expected[written[i]], values[read[i]]);
      }
      using detail::Access;
      detail::combine({"accumulate",
                       round % 2 == 1 ? Access::descriptor(view(sums).select(written))
                                      : Access::descriptor(to.of(view(sums))),
                       Access::descriptor(from.of(view(values)))},
                      {detail::data_type_of<T>(), op}, *GetParam(), detail::Cold(round % 4 == 3));
      ASSERT_EQ(sums, expected) << "operation " << static_cast<int>(op);
    }
  }

  /// Random boxes and selections, between two arrays and within one.
  template <class T>
  void compare_with_plain_loops() {
    constexpr std::size_t capacity = 6000;
    std::vector<T> first = noise<T>(capacity);
    std::vector<T> second = noise<T>(capacity);
    for (int round = 0; round < 400; ++round) {
      const Triple extents = random_extents(random, 75);
      const RandomBox to(random, extents, capacity);
      const RandomBox from(random, extents, capacity);
      if (!to.fits() || !from.fits()) continue;
      std::vector<T>& source = below(random, 3) == 0 ? first : second;
      std::vector<std::uint32_t> indices = distinct(to.positions().size(), capacity);
      const std::vector<std::size_t> listed(indices.begin(), indices.end());

      std::vector<T> expected = first;
      const std::size_t kind = below(random, 5);
      const bool scatters = kind == 3 || kind == 4;
      const bool gathers = kind == 2 || kind == 4;
      if (kind == 4) std::ranges::reverse(indices);
      const std::vector<std::size_t> picked(indices.begin(), indices.end());
      copy_plainly(expected, scatters ? listed : to.positions(), source,
                   gathers ? picked : from.positions());
      const auto copy_into = [&](const auto& destination) {
        gathers ? copy(destination, view(source).select(indices))
                : copy(destination, from.of(view(source)));
      };
      scatters ? copy_into(view(first).select(listed)) : copy_into(to.of(view(first)));
      ASSERT_TRUE(first == expected) << sizeof(T) << " B, round " << round << ", seed " << seed();
      if (round % 16 == 0) first = noise<T>(capacity);
    }
  }

  std::vector<std::uint32_t> distinct(std::size_t count, std::size_t bound) {
    std::vector<std::uint32_t> all(bound);
    std::iota(all.begin(), all.end(), 0);
    for (std::size_t i = 0; i < count; ++i) std::swap(all[i], all[i + below(random, bound - i)]);
    all.resize(count);
    return all;
  }

  template <class T>
  void check_transposes() {
    for (const auto& [rows, columns] :
         {std::pair{64U, 96U}, {33U, 71U}, {3U, 200U}, {17U, 16U}, {19U, 600U}}) {
      const auto from = noise<T>(rows * columns);
      std::vector<T> to(from.size());
      std::vector<T> expected(from.size());
      for (std::size_t i = 0; i < from.size(); ++i)
        expected[i % columns * rows + i / columns] = from[i];
      copy(view(to), view(from).shape(rows, columns).transpose());
      EXPECT_TRUE(to == expected) << rows << "x" << columns << " of " << sizeof(T) << " B";
    }
  }

  Random random{seed()};
};

TEST_P(Copies, CombineAsPlainLoopsDo) {
  for_each_operation([this]<class T>(T, Op op) { compare_combining<T>(op); });
}

TEST_P(Copies, CombineLongRunsAtEveryAlignment) {
  const auto values = noise<std::uint32_t>(1000);
  for (const std::size_t count : {63U, 64U, 127U, 128U, 129U, 256U, 901U}) {
    for (std::size_t skew = 0; skew < 17; ++skew) {
      auto sums = noise<std::uint32_t>(values.size());
      auto expected = sums;
      for (std::size_t i = 0; i < count; ++i) expected[skew + i] += values[i];
      using detail::Access;
      detail::combine({"accumulate", Access::descriptor(view(sums).slice(skew, count)),
                       Access::descriptor(view(values).slice(0, count))},
                      {detail::DataType::uint32, Op::sum}, *GetParam());
      ASSERT_TRUE(sums == expected) << count << " elements at " << skew;
    }
  }
}

TEST_P(Copies, AgreeWithPlainLoops) {
  compare_with_plain_loops<std::uint8_t>();
  compare_with_plain_loops<std::uint16_t>();
  compare_with_plain_loops<std::uint32_t>();
  compare_with_plain_loops<std::uint64_t>();
  compare_with_plain_loops<Cell<3>>();
  compare_with_plain_loops<Cell<16>>();
  compare_with_plain_loops<Cell<40>>();
}

TEST_P(Copies, TransposeWholeAndRaggedBlocks) {
  check_transposes<std::uint16_t>();
  check_transposes<std::uint32_t>();
  check_transposes<std::uint64_t>();
  check_transposes<Cell<16>>();
  check_transposes<Cell<40>>();
}

// The trap of glibc's memcpy lies at a skew of 8, modulo 4096.
TEST_P(Copies, AreExactAtEveryAlignment) {
  const auto from = noise<unsigned char>(16384);
  for (const std::size_t bytes : {1U, 63U, 2047U, 2048U, 2303U, 4096U, 9001U}) {
    for (std::size_t skew = 0; skew < 4200; skew += skew < 70 ? 1 : 101) {
      std::vector<unsigned char> to(from.size());
      auto expected = to;
      std::copy_n(&from[bytes % 7], bytes, &expected[skew]);
      copy(view(to).slice(skew, bytes), view(from).slice(bytes % 7, bytes));
      ASSERT_TRUE(to == expected) << bytes << " bytes at " << skew;
    }
  }
}

TEST_P(Copies, StreamWhenLarge) {
  const auto from = noise<unsigned char>((std::size_t{32} << 20U) + 77);
  std::vector<unsigned char> to(from.size() + 16);
  copy(view(to).slice(9, from.size()), view(from));
  EXPECT_TRUE(std::equal(from.begin(), from.end(), &to[9]));
  EXPECT_EQ(to[8], 0);
  EXPECT_EQ(to[9 + from.size()], 0);
}

TEST_P(Copies, SelectAlongAnyAxis) {
  const std::vector<int> from{0, 1, 2, 10, 11, 12, 20, 21, 22};
  const std::vector<long> picks{2, 0};
  std::vector<int> to(6);
  copy(view(to).shape(2, 3), view(from).shape(3, 3).select(picks, 0));
  EXPECT_EQ(to, (std::vector{20, 21, 22, 0, 1, 2}));
  copy(view(to), view(from).shape(3, 3).select(picks, 1));
  EXPECT_EQ(to, (std::vector{2, 0, 12, 10, 22, 20}));
  std::vector<int> scattered(9, -1);
  copy(view(scattered).shape(3, 3).transpose().select(picks, 0), view(from).slice(0, 6));
  EXPECT_EQ(scattered, (std::vector{10, -1, 0, 11, -1, 1, 12, -1, 2}));
}

TEST_P(Copies, FollowNegativeAndZeroStrides) {
  std::vector<int> values{1, 2, 3, 4, 5, 6};
  std::vector<int> to(6);
  copy(view(to), view(values.data(), {2, 3}, {0, 1}));
  EXPECT_EQ(to, (std::vector{1, 2, 3, 1, 2, 3}));
  copy(view(values), view(&values[5], {6}, {-1}));
  EXPECT_EQ(values, (std::vector{6, 5, 4, 3, 2, 1}));
}

TEST_P(Copies, ShiftEveryWayWithinOneArray) {
  for (std::size_t shift = 0; shift < 27; ++shift) {
    auto cube = noise<int>(125);
    auto expected = cube;
    const Triple start{shift / 9, shift / 3 % 3, shift % 3};
    const auto box = [](std::vector<int>& cells, const Triple& corner) {
      return view(cells).shape(5, 5, 5).box(corner, {3, 3, 1});
    };
    copy(box(expected, start), box(cube, {1, 1, 1}));
    copy(box(cube, start), box(cube, {1, 1, 1}));
    EXPECT_EQ(cube, expected) << shift;
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, Copies, ::testing::ValuesIn(kernel_sets()),
                         [](const auto& given) { return given.param->name; });

TEST(Kernels, FollowTheSetting) {
  {
    const ScopedVariable setting("TRANSOM_KERNELS", " Portable\n");
    EXPECT_STREQ(detail::choose_kernels().name, "portable");
  }
  {
    const ScopedVariable setting("TRANSOM_KERNELS", "");
    EXPECT_EQ(&detail::choose_kernels() == &detail::portable_kernels, kernel_sets().size() == 2);
  }
  const ScopedVariable setting("TRANSOM_KERNELS", "mmx");
  EXPECT_ERROR(InvalidArgument, detail::choose_kernels(), "TRANSOM_KERNELS", "mmx",
               "auto, portable");
}

}  // namespace
}  // namespace transom::test

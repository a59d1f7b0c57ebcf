#include "c/fixture.hpp"

#include <algorithm>
#include <complex>
#include <cstdint>

namespace transom::test::c {
namespace {

using Updates = WithHandles;

template <class T>
void combine_as(transom_type type, transom_engine* dma, const transom_buffer* buffer, int size) {
  const T value(3);
  ok(transom_accumulate(dma, on(buffer, 0), own(&value, type, 1), TRANSOM_SUM, nullptr, nullptr));
  ok(transom_accumulate_value(dma, on(buffer, 0), &value, TRANSOM_SUM, nullptr, nullptr));
  ok(transom_fence(dma));
  T sum{};
  ok(transom_get(dma, own(&sum, type, 1), on(buffer, 0), nullptr));
  ok(transom_fence(dma));
  ok(transom_all_reduce(dma, own(&sum, type, 1), TRANSOM_SUM));
  EXPECT_EQ(std::real(sum), 6 * size * size) << "for type " << type;
}

TEST_F(Updates, TakeEveryTypeOfNumber) {
  const auto as = [&](auto zero, transom_type type) {
    combine_as<decltype(zero)>(type, dma, allocate({1}, type), size);
  };
  as(std::int32_t(), TRANSOM_INT32);
  as(std::uint32_t(), TRANSOM_UINT32);
  as(std::int64_t(), TRANSOM_INT64);
  as(std::uint64_t(), TRANSOM_UINT64);
  as(float(), TRANSOM_FLOAT);
  as(double(), TRANSOM_DOUBLE);
  as(std::complex<float>(), TRANSOM_FLOAT_COMPLEX);
  as(std::complex<double>(), TRANSOM_DOUBLE_COMPLEX);
}

TEST_F(Updates, TakeEveryOperation) {
  const auto buffer = allocate({6});
  std::fill_n(data_of(buffer), 6, 6);
  fence();
  const int value = -4;
  int i = 0;
  for (const transom_op op :
       {TRANSOM_SUM, TRANSOM_MIN, TRANSOM_MAX, TRANSOM_BIT_AND, TRANSOM_BIT_OR, TRANSOM_BIT_XOR}) {
    const Side one = on(buffer, next).slice(0, static_cast<std::size_t>(i++), 1);
    ok(transom_accumulate_value(dma, one, &value, op, nullptr, nullptr));
  }
  fence();
  EXPECT_EQ(ints_of(buffer, 6), (Ints{2, -4, 6, 4, -2, -6}));

  Ints values{rank, 50, -rank, 50};
  ok(transom_all_reduce(dma, own(values).slice(0, 0, 2, 2), TRANSOM_MAX));
  EXPECT_EQ(values, (Ints{last, 50, 0, 50}));
}

TEST_F(Updates, AreAtomic) {
  const auto wide = allocate({1}, TRANSOM_INT64);
  const std::int64_t step = std::int64_t{1} << 40U;
  std::int64_t ticket = -1;
  ok(transom_fetch_add(dma, on(wide, last), &step, &ticket));
  ok(transom_all_reduce(dma, own(&ticket, TRANSOM_INT64, 1), TRANSOM_SUM));
  EXPECT_EQ(ticket, step * size * last / 2);

  const auto narrow = allocate({2});
  const int expected = 0;
  const int desired = -1 - rank;
  Ints held{9, 9};
  ok(transom_compare_exchange(dma, on(narrow, 0).slice(0, 1, 1), &expected, &desired, held.data()));
  EXPECT_EQ(held[1], 9);
  Ints winners{held[0] == 0 ? 1 : 0};
  ok(transom_all_reduce(dma, own(winners), TRANSOM_SUM));
  EXPECT_EQ(winners, Ints{1});
  EXPECT_EQ(fetch(on(narrow, 0), 2), (Ints{0, held[0] == 0 ? desired : held[0]}));
  fence();
}

TEST_F(Updates, RefuseWhatHasNoSuchOperation) {
  const auto ints = allocate({4});
  const auto reals = allocate({1}, TRANSOM_DOUBLE);
  const auto shorts = allocate({1}, TRANSOM_INT16);
  const auto pairs = allocate({1}, TRANSOM_DOUBLE_COMPLEX);
  std::array<double, 2> word{};
  void* const value = word.data();
  const auto combine = [&](const Side& to, transom_op op, const char* part, Here at = {}) {
    refused(transom_accumulate_value(dma, to, value, op, nullptr, nullptr), part, at);
    refused(transom_accumulate(dma, to, own(value, to.type, 1), op, nullptr, nullptr), part, at);
    refused(transom_all_reduce(dma, own(value, to.type, 1), op), part, at);
  };
  const Side one = on(ints, next).slice(0, 0, 1);
  combine(one, unnamed<transom_op>(6), "6");
  combine(on(reals, next), TRANSOM_BIT_OR, "");
  combine(on(pairs, next), TRANSOM_MIN, "");
  combine(on(shorts, next), TRANSOM_SUM, "");
  const Side askew = one.with(&transom_view::offset, 2);
  refused(transom_accumulate_value(dma, askew, value, TRANSOM_SUM, nullptr, nullptr),
          "cut through");
  refused(transom_accumulate(dma, on(ints, next).with_axis(0, 2, 6), own(value, TRANSOM_INT32, 2),
                             TRANSOM_SUM, nullptr, nullptr),
          "cut through");
  for (const Side& target : {on(ints, next), on(reals, next), on(shorts, next), askew,
                             one.with(&transom_view::offset, 16), own(value, TRANSOM_INT32, 1)}) {
    refused(transom_fetch_add(dma, target, value, value), "");
    refused(transom_compare_exchange(dma, target, value, value, value), "");
  }
  if (size > 1) {
    refused(transom_all_reduce(dma, own(value, TRANSOM_INT32, rank == 0 ? 1 : 2), TRANSOM_SUM), "");
    refused(transom_all_reduce(dma, one, TRANSOM_SUM), "rank");
  }
  const transom_type type = rank == last ? 0 : TRANSOM_INT32;
  refused_on_last(
      transom_all_reduce(dma, own(value, TRANSOM_INT32, 1).with(&transom_view::type, type),
                         TRANSOM_SUM),
      "type");
}

}  // namespace
}  // namespace transom::test::c

#include "c/random_parts.hpp"

#include <algorithm>
#include <complex>
#include <cstdint>

namespace transom::test::c {
namespace {

using Copies = WithHandles;

TEST_F(Copies, CompleteByRequestFlushOrFence) {
  const std::size_t count = 50'000;
  const auto buffer = allocate({count});
  const Side theirs = on(buffer, next);
  Ints values = count_from(rank, count);
  transom_request request;
  ok(transom_put(dma, theirs, own(values), nullptr, &request));
  ok(transom_request_wait_source(&request));
  std::fill(values.begin(), values.end(), -1);
  ok(transom_request_wait(&request));

  ok(transom_get(dma, own(values), theirs, &request));
  for (int is_complete = 0; is_complete == 0 && !HasFailure();) {
    ok(transom_request_test(&request, &is_complete));
  }
  EXPECT_EQ(values, count_from(rank, count));

  const int value = 77;
  ok(transom_put_value(dma, theirs.slice(0, 1, 1), &value, nullptr, nullptr));
  ok(transom_progress(dma));
  ok(transom_flush_rank(dma, next));
  EXPECT_EQ(fetch(theirs.slice(0, 0, 3), 3), (Ints{rank, value, rank + 2}));
  fence();
  EXPECT_EQ(ints_of(buffer, 3), (Ints{previous, value, previous + 2}));
}

TEST_F(Copies, NeedNoViewsIfTheyAreFlat) {
  const auto buffer = allocate({2, 3});
  const auto arrived = signal_in(area);
  const Ints values = count_from(10 * rank + 1, 3);
  ok(transom_put_flat(dma, buffer, next, 5, values.data(), 1, nullptr, nullptr));
  ok(transom_put_flat(dma, buffer, next, 1, values.data(), 3, arrived, nullptr));
  ok(transom_wait(dma, arrived, 1));
  const int first = 10 * previous + 1;
  EXPECT_EQ(ints_of(buffer, 6), (Ints{0, first, first + 1, first + 2, 0, first}));
  fence();

  Ints got(2);
  transom_request request;
  ok(transom_get_flat(dma, got.data(), buffer, next, 2, 2, &request));
  ok(transom_request_wait(&request));
  EXPECT_EQ(got, count_from(10 * rank + 2, 2));

  for (const std::size_t index : {std::size_t{6}, SIZE_MAX, SIZE_MAX / 4 + 1})
    refused(transom_put_flat(dma, buffer, next, index, values.data(), 1, nullptr, nullptr),
            "has 6");
  refused(transom_get_flat(dma, got.data(), buffer, next, 5, 2, nullptr), "get of 2 from 5");
  refused(transom_put_flat(dma, buffer, size, 0, values.data(), 1, nullptr, nullptr), "rank");
  needs<0, 1, 4>(transom_put_flat, dma, buffer, next, 0, values.data(), 1, nullptr, nullptr);
  needs<0, 1, 2>(transom_get_flat, dma, got.data(), buffer, next, 0, 1, nullptr);
}

TEST_F(Copies, HaveRequestsThatOutliveTheirEngine) {
  const auto buffer = allocate({2});
  const Ints values{1, 2};
  transom_request request{};
  int is_complete = 0;
  ok(transom_request_test(&request, &is_complete));
  EXPECT_EQ(is_complete, 1);
  {
    Owned<transom_engine> brief;
    ok(transom_engine_create(area, brief.out()));
    ok(transom_put(brief, on(buffer, next), own(values), nullptr, &request));
  }
  fence();
  ok(transom_request_wait(&request));
  EXPECT_EQ(ints_of(buffer, 2), values);
}

TEST_F(Copies, FollowTheStridesOfBothSides) {
  const auto buffer = allocate({3, 4});
  const Side theirs = on(buffer, next);
  const Ints values = count_from(0, 12);
  ok(transom_put(dma, theirs.slice(1, 3, 4, -1), own(values).shape({4, 3}).permute({1, 0}), nullptr,
                 nullptr));
  fence();
  EXPECT_EQ(ints_of(buffer, 12), (Ints{9, 6, 3, 0, 10, 7, 4, 1, 11, 8, 5, 2}));
  EXPECT_EQ(fetch(theirs.box({1, 0}, {2, 4}).slice(1, 1, 2, 2), 4), (Ints{7, 1, 8, 2}));
  EXPECT_EQ(fetch(theirs.with_axis(0, 2, 0).slice(1, 0, 2), 4), (Ints{9, 6, 9, 6}));
  EXPECT_EQ(fetch(theirs.slice(0, 3, 0), 0), Ints{});

  const auto other = allocate({2});
  ok(transom_put(dma, on(other, next), on(buffer, rank).box({0, 1}, {2, 1}), nullptr, nullptr));
  fence();
  EXPECT_EQ(ints_of(other, 2), (Ints{6, 7}));
}

TEST_F(Copies, AgreeWithASerialModel) {
  RandomParts parts;
  for (const Sizes& extents : {Sizes{12}, Sizes{6, 5}, Sizes{4, 3, 5}}) {
    const auto buffer = allocate(extents);
    Ints model(places_of(on(buffer, next)).size());
    for (int round = 0; round < 60; ++round) {
      SCOPED_TRACE(::testing::PrintToString(std::tuple(extents, round)));
      Ints far_list;
      Ints near_list;
      Ints values;
      const Side far = parts.random_part(on(buffer, next), far_list);
      const Side near = parts.random_match(far, values, near_list);
      const Sizes there = places_of(far);
      const Sizes here = places_of(near);
      Ints expected = values;
      for (std::size_t i = 0; i < there.size(); ++i) {
        if (round % 3 == 0) model[there[i]] = values[here[i]];
        if (round % 3 == 1) model[there[i]] += values[here[i]];
        if (round % 3 == 2) expected[here[i]] = model[there[i]];
      }
      ok(round % 3 == 0   ? transom_put(dma, far, near, nullptr, nullptr)
         : round % 3 == 1 ? transom_accumulate(dma, far, near, TRANSOM_SUM, nullptr, nullptr)
                          : transom_get(dma, near, far, nullptr));
      ok(transom_flush(dma));
      EXPECT_EQ(values, expected);
      EXPECT_EQ(fetch(on(buffer, next), model.size()), model);
    }
    fence();
  }
}

TEST_F(Copies, TakeStridesThatAreNoMultipleOfTheElement) {
  struct Record {
    float weight;
    std::complex<float> value;
  };
  const auto buffer = allocate({3}, TRANSOM_FLOAT_COMPLEX);
  std::array<Record, 3> records{{{9, {1, 2}}, {9, {3, 4}}, {9, {5, 6}}}};
  const auto values_of = [](const auto& all) {
    return own(&all[0].value, TRANSOM_FLOAT_COMPLEX, 3).with_axis(0, 3, sizeof(Record));
  };
  const Side theirs = on(buffer, next);
  refused(transom_put(dma, theirs.with_axis(0, 2, 12), values_of(records).slice(0, 0, 2), nullptr,
                      nullptr),
          "cut through");
  ok(transom_put(dma, theirs, values_of(records), nullptr, nullptr));
  fence();
  const float* const got = data_of<float>(buffer);
  EXPECT_EQ(std::vector(got, got + 6), (std::vector<float>{1, 2, 3, 4, 5, 6}));

  std::array<Record, 3> back{};
  const Ints order{2, 0, 1};
  ok(transom_get(dma, values_of(back), theirs.select(0, order), nullptr));
  fence();
  EXPECT_EQ(back[0].value, records[2].value);
  EXPECT_EQ(back[2].value, records[1].value);
  EXPECT_EQ(back[1].weight, 0);

  ok(transom_accumulate(dma, theirs, values_of(back).select(0, order), TRANSOM_SUM, nullptr,
                        nullptr));
  ok(transom_all_reduce(dma, values_of(records), TRANSOM_SUM));
  fence();
  EXPECT_EQ(std::vector(got, got + 6), (std::vector<float>{4, 6, 8, 10, 6, 8}));
  EXPECT_EQ(records[2].value.imag(), 6.0F * static_cast<float>(size));
  EXPECT_EQ(records[2].weight, 9);
}

TEST_F(Copies, SelectOnEitherSideFromEitherBase) {
  const auto buffer = allocate({3, 4});
  const Ints values = count_from(10, 12);
  for (const int base : {0, 1}) {
    const Ints rows{2 + base, base};
    const Ints columns{3 + base, base, 3 + base};
    ok(transom_put(dma, on(buffer, next).select(0, rows, base),
                   own(values).shape({3, 4}).select(0, rows, base), nullptr, nullptr));
    fence();
    EXPECT_EQ(ints_of(buffer, 12), (Ints{10, 11, 12, 13, 0, 0, 0, 0, 18, 19, 20, 21}));
    const Side picked = on(buffer, next).select(1, columns, base);
    EXPECT_EQ(fetch(picked, 9), (Ints{13, 10, 13, 0, 0, 0, 21, 18, 21}));
    EXPECT_EQ(fetch(picked.slice(0, 0, 2, 2).permute({1, 0}), 6), (Ints{13, 21, 10, 18, 13, 21}));

    const std::array<std::uint64_t, 2> wide{9U + static_cast<unsigned>(base), 1};
    Side flat = on(buffer, next).shape({12});
    ok(transom_view_select(&flat, 0, wide.data(), TRANSOM_UINT64, 2));
    flat.indices.base = base;
    EXPECT_EQ(fetch(flat, 2), (Ints{19, 11 - base}));
    fence();
    std::fill_n(data_of(buffer), 12, 0);
    fence();
  }
}

TEST_F(Copies, KeepIndicesFromOneUntilTheyAreComplete) {
  const std::size_t count = 20'000;
  const auto buffer = allocate({count});
  const Ints values = count_from(0, count);
  Ints back(count);
  {
    const Ints all = count_from(1, count);
    ok(transom_put(dma, on(buffer, next).select(0, all, 1), own(values).select(0, all, 1), nullptr,
                   nullptr));
  }
  const auto spare = allocate({count});
  const Ints reversed(values.rbegin(), values.rend() - 1);
  ok(transom_put(dma, on(spare, next).select(0, reversed, 1), own(values).select(0, reversed, 1),
                 nullptr, nullptr));
  fence();
  EXPECT_EQ(ints_of(buffer, count), values);
  ok(transom_get(dma, own(back).select(0, count_from(1, count), 1), on(buffer, next), nullptr));
  ok(transom_get(dma, on(spare, rank).select(0, reversed, 1),
                 on(buffer, next).slice(0, 1, count - 1), nullptr));
  fence();
  EXPECT_EQ(back, values);
  EXPECT_EQ(ints_of(spare, count - 1), reversed);
}

TEST_F(Copies, CheckEveryMemberOfAViewBeforeAnythingMoves) {
  transom_buffer_options options{};
  options.name = "inbox";
  const auto buffer = allocate_in(area, {4}, TRANSOM_INT32, &options);
  const Ints values{1, 2, 3, 4};
  const Side far = on(buffer, next);
  const Side near = own(values);
  const auto refuses = [&](const Side& remote, const Side& local, const char* part, Here at = {}) {
    transom_request request{{7, 7, 7}};
    refused(transom_put(dma, remote, local, nullptr, &request), part, at);
    refused(transom_get(dma, local, remote, &request), part, at);
    refused(transom_accumulate(dma, remote, local, TRANSOM_SUM, nullptr, &request), part, at);
    EXPECT_EQ(request.words[0], 7U);
  };
  using V = transom_view;
  for (const std::ptrdiff_t offset : {4L, -4L, 16L, PTRDIFF_MAX, PTRDIFF_MIN}) {
    refuses(far.with(&V::offset, offset), near, "inbox");
  }
  for (const std::ptrdiff_t stride : {8L, -4L, PTRDIFF_MAX, PTRDIFF_MIN, 1L << 62U}) {
    refuses(far.with_axis(0, 4, stride), near, "");
  }
  for (const std::size_t extent : {5UL, SIZE_MAX, (1UL << 62U) + 4}) {
    refuses(far.with_axis(0, extent, 4), near.with_axis(0, extent, 4), "");
  }
  const Side square = far.shape({2, 2});
  refuses(square.with_axis(0, 1UL << 63U, 0).with_axis(1, 2, 4), near.slice(0, 0, 0), "");
  refuses(far, near.with_axis(0, 4, PTRDIFF_MAX), "");
  refuses(far, own(values.data(), TRANSOM_INT32, SIZE_MAX / 4 + 5), "overflows");
  refuses(far, near.slice(0, 0, 3), "3");
  refuses(square, near.shape({4, 1}), "");
  for (const int none : {-1, size}) refuses(far.with(&V::rank, none), near, "rank");
  for (const int axes : {-1, 9}) {
    refuses(far.with(&V::dimensions, axes), near, "");
    refuses(far, near.with(&V::dimensions, axes), "");
  }
  for (const transom_type type : Ints{0, -1, 999, TRANSOM_FLOAT, TRANSOM_INT64}) {
    refuses(far, near.with(&V::type, type), "");
    refuses(far.with(&V::type, type), near.with(&V::type, type), "");
  }
  refuses(far.with(&V::reserved, 1), near, "reserved");
  refuses(far, near.with(&V::reserved, 1), "reserved");
  refuses(far, near.with(&V::data, nullptr), "null");
  refuses(far, near.with(&V::on_device, 1), "device");
  refuses(Side(), Side(), "");
  if (size > 1) refuses(far, far, "rank");
  refused(transom_put(dma, far.with_axis(0, 4, 0), near, nullptr, nullptr), "stride");
  refused(transom_put_value(dma, far, values.data(), nullptr, nullptr), "4");

  const Side one = near.slice(0, 0, 1);
  for (const auto& [index, base] : {std::pair{4, 0}, {-1, 0}, {5, 1}, {0, 1}, {INT32_MIN, 1}}) {
    const Ints list{index};
    const std::string named = std::to_string(index);
    refuses(far.select(0, list, base), one, named.c_str());
    refuses(far.slice(0, 0, 1), near.select(0, list, base), named.c_str());
  }
  const Ints first{1};
  const Side picked = far.select(0, first);
  for (const int base : {-1, 2}) refuses(far.select(0, first, base), one, "base");
  for (const int axis : {-1, 1}) refuses(picked.with(&V::selected_axis, axis), one, "axis");
  refuses(picked.with(&V::indices, {nullptr, 1, TRANSOM_INT32, 0}), one, "null");
  refuses(picked.with(&V::indices, {first.data(), 1, TRANSOM_FLOAT, 0}), one, "");
  fence();
  EXPECT_EQ(ints_of(buffer, 4), Ints(4));
  EXPECT_EQ(values, count_from(1, 4));
}

TEST_F(Copies, OfOneElementAreCheckedAsClosely) {
  const auto buffer = allocate({2 + me});
  const Ints values{5, 6};
  const Side far = on(buffer, next).slice(0, 1, 1);
  const Side near = own(values).slice(0, 1, 1);
  const Ints beyond{9};
  using V = transom_view;
  for (const Side& wrong :
       {far.with(&V::offset, 8 + 4 * next), far.with(&V::offset, -4), far.with(&V::offset, 2),
        far.with(&V::rank, size), far.with(&V::rank, -1), far.with(&V::reserved, 1),
        far.with(&V::dimensions, -1), far.with(&V::type, TRANSOM_FLOAT), far.with_axis(0, 0, 4),
        far.select(0, beyond)}) {
    refused(transom_put(dma, wrong, near.with(&V::type, wrong.type), nullptr, nullptr), "");
    refused(transom_put_value(dma, wrong, values.data(), nullptr, nullptr), "");
  }
  for (const Side& wrong :
       {own(values), near.with(&V::type, TRANSOM_FLOAT), near.with(&V::data, nullptr),
        near.with(&V::on_device, 1), near.select(0, beyond)}) {
    refused(transom_put(dma, far, wrong, nullptr, nullptr), "");
  }

  const auto wide = allocate({2}, TRANSOM_DOUBLE);
  const auto narrow = allocate({2}, TRANSOM_INT16);
  const double real = 0.1;
  const std::array<std::int16_t, 2> shorts{-3, 4};
  transom_request request{{7, 7, 7}};
  ok(transom_put(dma, far, near, nullptr, &request));
  ok(transom_request_wait(&request));
  ok(transom_put(dma, on(wide, next).slice(0, 1, 1), own(&real, TRANSOM_DOUBLE, 1), nullptr,
                 nullptr));
  ok(transom_put_value(dma, on(narrow, next).slice(0, 0, 1), shorts.data(), nullptr, nullptr));
  fence();
  EXPECT_EQ(ints_of(buffer, 2), (Ints{0, 6}));
  EXPECT_EQ(data_of<double>(wide)[1], real);
  EXPECT_EQ(data_of<std::int16_t>(narrow)[0] + data_of<std::int16_t>(narrow)[1], -3);
}

TEST_F(Copies, NeedTheirArguments) {
  const auto buffer = allocate({1});
  const auto signal = signal_in(area);
  Ints value(1);
  const Side far = on(buffer, next);
  const Side near = own(value);
  int* const word = value.data();
  Owned<transom_engine> none;
  const transom_request request{};
  MPI_Request of_mpi = MPI_REQUEST_NULL;
  needs<0, 1>(transom_engine_create, area, none.out());
  needs<0, 1, 2>(transom_put, dma, far, near, nullptr, nullptr);
  needs<0, 1, 2>(transom_put_value, dma, far, word, nullptr, nullptr);
  needs<0, 1, 2>(transom_get, dma, near, far, nullptr);
  needs<0, 1, 2>(transom_accumulate, dma, far, near, TRANSOM_SUM, nullptr, nullptr);
  needs<0, 1, 2>(transom_accumulate_value, dma, far, word, TRANSOM_SUM, nullptr, nullptr);
  needs<0, 1, 2, 3>(transom_fetch_add, dma, far, word, word);
  needs<0, 1, 2, 3, 4>(transom_compare_exchange, dma, far, word, word, word);
  needs<0, 1>(transom_all_reduce, dma, near, TRANSOM_SUM);
  needs<0, 2>(transom_notify, dma, next, signal);
  needs<0, 1>(transom_wait, dma, signal, 0);
  needs<0, 1, 3>(transom_test, dma, signal, 0, word);
  for (const auto call : {transom_flush, transom_fence, transom_progress}) needs<0>(call, dma);
  needs<0>(transom_flush_rank, dma, 0);
  needs<0, 1>(transom_wait_mpi, dma, &of_mpi, nullptr);
  needs<0, 1>(transom_request_test, &request, word);
  needs<0>(transom_request_wait, &request);
  needs<0>(transom_request_wait_source, &request);
  for (const int absent : {-1, size}) {
    refused(transom_flush_rank(dma, absent), "rank");
    refused(transom_notify(dma, absent, signal), "rank");
  }
}

}  // namespace
}  // namespace transom::test::c

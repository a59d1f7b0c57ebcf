#include "c/random_parts.hpp"

#include <cstdint>

namespace transom::test::c {
namespace {

class Arrays : public WithHandles, protected RandomParts {
 protected:
  Owned<transom_array> create(const Sizes& extents, const transom_array_options& options = {}) {
    Owned<transom_array> array;
    ok(transom_array_create(area, TRANSOM_INT32, static_cast<int>(extents.size()), extents.data(),
                            &options, array.out()));
    return array;
  }

  static Side whole(const transom_array* array) {
    Side view;
    ok(transom_array_view(array, &view));
    return view;
  }

  /// This rank's block, as a part of the whole.
  Side block_of(const transom_array* array) {
    const Side all = whole(array);
    Sizes start = all.lengths();
    Sizes extent = start;
    ok(transom_array_block(array, rank, start.data(), extent.data()));
    return all.box(start, extent);
  }

  void expect_block(const transom_array* array, const Ints& model) {
    Side local;
    void* data = nullptr;
    ok(transom_array_local(array, &local, &data));
    EXPECT_EQ(local.lengths(), block_of(array).lengths());
    Ints expected;
    Ints found;
    for (const std::size_t place : places_of(block_of(array))) expected.push_back(model[place]);
    for (const std::size_t place : places_of(local.with(&transom_view::offset, 0))) {
      found.push_back(static_cast<int*>(data)[place]);
    }
    EXPECT_EQ(found, expected);
  }
};

TEST_F(Arrays, AreDividedAsAsked) {
  transom_array_options options{};
  options.ranks[0] = 1;
  const auto array = create({2, 7}, options);
  Ints blocks(2);
  ok(transom_array_ranks(array, blocks.data()));
  EXPECT_EQ(blocks, (Ints{1, size}));
  EXPECT_EQ(whole(array).steps(), (Ints{28, 4}));

  Sizes start(2);
  Sizes extent(2);
  std::size_t column = 0;
  for (int other = 0; other < size; ++other, column += extent[1]) {
    ok(transom_array_block(array, other, start.data(), extent.data()));
    EXPECT_EQ(start, (Sizes{0, column}));
    EXPECT_EQ(extent, (Sizes{2, 7 / ranks + (other < 7 % size ? 1 : 0)}));
    int owner = -1;
    ok(transom_array_owner(array, Sizes{1, column + extent[1] - 1}.data(), &owner));
    EXPECT_EQ(owner, other);
  }

  options.column_major = 1;
  const auto columns = create({2, 7}, options);
  ok(transom_array_ranks(columns, blocks.data()));
  EXPECT_EQ(blocks, (Ints{1, size}));
  EXPECT_EQ(whole(columns).steps(), (Ints{4, 8}));
  int owner = -1;
  ok(transom_array_owner(columns, Sizes{0, 6}.data(), &owner));
  EXPECT_EQ(owner, last);
  ok(transom_array_local(columns, nullptr, nullptr));
}

TEST_F(Arrays, AgreeWithASerialModel) {
  for (const Sizes& extents :
       {Sizes{23}, Sizes{2}, Sizes{7, 5}, Sizes{5, 4, 6}, Sizes{3, 2, 3, 2, 3}}) {
    for (const int column_major : {0, 1}) {
      transom_array_options options{};
      options.column_major = column_major;
      const auto array = create(extents, options);
      Ints model(places_of(whole(array)).size());
      for (int round = 0; round < 18; ++round) {
        SCOPED_TRACE(::testing::PrintToString(std::tuple(extents, column_major, round)));
        Ints list;
        const Side all = whole(array);
        const Side flat = all.with(&transom_view::dimensions, 1).with_axis(0, model.size(), 4);
        const Side part = random_part(round % 5 == 4 ? flat : all, list);
        const Sizes places = places_of(part);
        Ints values;
        Ints near_list;
        const Side near = random_match(part, values, near_list);
        const Sizes sources = places_of(near);
        const bool adds = below(2) == 0;
        if (rank == round % size) {
          ok(adds ? transom_accumulate(dma, part, near, TRANSOM_SUM, nullptr, nullptr)
                  : transom_put(dma, part, near, nullptr, nullptr));
        }
        Ints expected;
        for (std::size_t i = 0; i < places.size(); ++i) {
          expected.push_back(model[places[i]] = values[sources[i]] + (adds ? model[places[i]] : 0));
        }
        fence();
        expect_block(array, model);
        EXPECT_EQ(fetch(part, places.size()), expected);
        fence();
      }
    }
  }
}

TEST_F(Arrays, TakeAnyLocalSide) {
  const auto array = create({4, 3});
  const Ints values = count_from(0, 12);
  transom_request request;
  if (rank == 0) {
    ok(transom_put(dma, whole(array), own(values).shape({3, 4}).permute({1, 0}), nullptr,
                   &request));
    ok(transom_request_wait(&request));
  }
  fence();
  expect_block(array, {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11});
  Ints got(6, -1);
  const Ints rows{3, 1};
  ok(transom_get(dma, own(got).shape({3, 2}).select(0, rows, 1),
                 whole(array).slice(0, 0, 2, 3).slice(1, 0, 2, 2), &request));
  ok(transom_request_wait(&request));
  EXPECT_EQ(got, (Ints{3, 11, -1, -1, 0, 8}));

  Side local;
  ok(transom_array_local(array, &local, nullptr));
  const std::size_t count = places_of(local).size();
  const auto copy = allocate({count});
  ok(transom_put(dma, on(copy, rank), local, nullptr, nullptr));
  fence();
  EXPECT_EQ(ints_of(copy, count), fetch(block_of(array), count));
  fence();
}

TEST_F(Arrays, TakeRepeatedAndSingleUpdates) {
  const auto array = create({3, 3});
  const Ints cells{8, 0, 8};
  const Ints values{1, 2, 4};
  const auto at = [&](std::size_t i, std::size_t j) { return whole(array).box({i, j}, {1, 1}); };
  ok(transom_accumulate(dma, whole(array).shape({9}).select(0, cells), own(values), TRANSOM_SUM,
                        nullptr, nullptr));
  for (int i = 0; i < 10; ++i) {
    ok(transom_accumulate_value(dma, at(1, 2), values.data(), TRANSOM_SUM, nullptr, nullptr));
  }
  int held = -1;
  ok(transom_fetch_add(dma, at(2, 0), &values[1], &held));
  EXPECT_TRUE(held >= 0 && held < 2 * size && held % 2 == 0);
  const int zero = 0;
  ok(transom_compare_exchange(dma, at(0, 1), &zero, &values[2], &held));
  if (rank == last) ok(transom_put_value(dma, at(1, 0), &size, nullptr, nullptr));
  fence();
  expect_block(array, {2 * size, 4, 0, size, 0, 10 * size, 2 * size, 0, 5 * size});
}

TEST_F(Arrays, RefuseViewsThatLeaveThem) {
  const auto array = create({4, 3});
  const Side all = whole(array);
  const Ints values(12, 1);
  const auto refuses = [&](const Side& part, std::size_t count, Here at = {}) {
    const Side local = own(values).slice(0, 0, count);
    refused(transom_put(dma, part, local, nullptr, nullptr), "", at);
    refused(transom_get(dma, local, part, nullptr), "", at);
    refused(transom_accumulate(dma, part, local, TRANSOM_SUM, nullptr, nullptr), "", at);
  };
  using V = transom_view;
  for (const std::ptrdiff_t offset : {4L, -4L, PTRDIFF_MAX})
    refuses(all.with(&V::offset, offset), 12);
  refuses(all.box({0, 0}, {1, 1}).with(&V::offset, 2), 1);
  refuses(all.with_axis(0, 2, 14), 6);
  refuses(all.with_axis(0, 4, 24), 12);
  refuses(all.with_axis(0, 4, PTRDIFF_MIN), 12);
  refuses(all.with_axis(0, SIZE_MAX, 12), 12);
  refuses(all, 11);
  refuses(all.with(&V::type, TRANSOM_FLOAT), 12);
  refuses(all.with(&V::reserved, 1), 12);
  const auto buffer = allocate({12});
  refuses(all.with(&V::buffer, buffer), 12);
  for (const auto& [index, base] : {std::pair{12, 0}, {-1, 0}, {13, 1}, {0, 1}}) {
    refuses(all.shape({12}).select(0, {index}, base), 1);
    refuses(all.select(0, {index}, base), 3);
  }
  refuses(all.select(1, {3}), 4);
  refused(transom_put(dma, all.with_axis(0, 4, 0), own(values), nullptr, nullptr), "stride");
  refused(transom_put(dma, all, own(values), signal_in(area), nullptr), "signal");
  refused(transom_put(dma, on(buffer, next), all, nullptr, nullptr), "");
  refused(transom_put(dma, all, all, nullptr, nullptr), "");
  refused(transom_put_value(dma, all, values.data(), nullptr, nullptr), "");
  int held = 0;
  refused(transom_fetch_add(dma, all, &held, &held), "");
  refused(transom_all_reduce(dma, all, TRANSOM_SUM), "");
  fence();
  expect_block(array, Ints(12));
}

TEST_F(Arrays, RefuseImpossibleArguments) {
  Sizes extents(9, 2);
  Owned<transom_array> none;
  transom_array_options options{};
  const auto with = [&](transom_type type, int axes) {
    return transom_array_create(area, type, axes, extents.data(), &options, none.out());
  };
  needs<0, 3, 5>(transom_array_create, area, TRANSOM_INT32, 2, extents.data(), nullptr, none.out());
  refused(with(0, 2), "type");
  for (const int axes : {-1, 0, 9}) refused(with(TRANSOM_INT32, axes), "");
  for (const int blocks : {-1, size + 1}) {
    options.ranks[0] = blocks;
    refused(with(TRANSOM_INT32, 2), "");
  }
  options = {};
  options.reserved[3] = rank == last ? 1 : 0;
  refused_on_last(with(TRANSOM_INT32, 2), "reserved");
  EXPECT_EQ(none, nullptr);

  const auto array = create({2, 2});
  Side view;
  Ints numbers(2);
  needs<0, 1>(transom_array_view, array, &view);
  needs<0>(transom_array_local, array, &view, nullptr);
  needs<0, 1>(transom_array_ranks, array, numbers.data());
  needs<0, 2, 3>(transom_array_block, array, 0, extents.data(), extents.data());
  needs<0, 1, 2>(transom_array_owner, array, Sizes(2).data(), numbers.data());
  refused(transom_array_block(array, size, extents.data(), extents.data()), "rank");
  refused(transom_array_owner(array, Sizes{0, 2}.data(), numbers.data()), "2");
}

}  // namespace
}  // namespace transom::test::c

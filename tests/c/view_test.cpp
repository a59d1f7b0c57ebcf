#include "c/fixture.hpp"

#include <cstdint>
#include <thread>

namespace transom::test::c {
namespace {

TEST(Statuses, HaveAMessageForEachThread) {
  std::size_t bytes = 7;
  refused(transom_type_size(-5, &bytes), "-5");
  EXPECT_EQ(bytes, 7U);
  const std::string mine = transom_error_message();
  std::thread([&] {
    EXPECT_STREQ(transom_error_message(), "");
    refused(transom_type_size(-6, &bytes), "-6");
  }).join();
  transom_or_abort(transom_type_size(TRANSOM_BYTE, &bytes));
  EXPECT_EQ(transom_error_message(), mine);
}

TEST(Statuses, DISABLED_AbortIfAsked) {
  std::size_t bytes = 0;
  transom_or_abort(transom_type_size(-5, &bytes));
}

TEST(Library, TellsHowItWasBuilt) {
  EXPECT_STREQ(transom_version(), TEST_VERSION);
  EXPECT_EQ(transom_has_cuda(), TEST_HAS_CUDA);
}

TEST(Types, HaveTheSizesOfC) {
  Sizes sizes(TRANSOM_DOUBLE_COMPLEX);
  for (transom_type type = TRANSOM_BYTE; std::size_t & bytes : sizes) {
    ok(transom_type_size(type++, &bytes));
  }
  EXPECT_EQ(sizes, (Sizes{1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16}));
  for (const transom_type none : {0, -1, 60'000, INT32_MAX, INT32_MIN}) {
    refused(transom_type_size(none, sizes.data()), "type");
  }
  needs<1>(transom_type_size, TRANSOM_BYTE, sizes.data());
}

TEST(Types, AreMadeOnceForTheSameArguments) {
  std::array<transom_type, 4> types{};
  std::string name = "particle";
  ok(transom_type_create(name.c_str(), 24, 8, types.data()));
  name[0] = 'P';
  ok(transom_type_create(name.c_str(), 24, 8, &types[1]));
  ok(transom_type_create("particle", 32, 8, &types[2]));
  ok(transom_type_create("particle", 24, 8, &types[3]));
  EXPECT_NE(types[0], types[1]);
  EXPECT_NE(types[0], types[2]);
  EXPECT_EQ(types[0], types[3]);
  std::size_t bytes = 0;
  ok(transom_type_size(types[2], &bytes));
  EXPECT_EQ(bytes, 32U);
}

TEST(Types, MustBePossible) {
  transom_type type = -9;
  needs<0, 3>(transom_type_create, "odd", 8, 8, &type);
  refused(transom_type_create("odd", 0, 1, &type), "size");
  refused(transom_type_create("odd", SIZE_MAX, 1, &type), "size");
  for (const std::size_t alignment : {0U, 3U, 8U, 16U}) {
    refused(transom_type_create("odd", 12, alignment, &type), "alignment");
  }
  EXPECT_EQ(type, -9);
}

TEST(Views, DescribeTheirPartsInBytes) {
  const Ints values(24);
  const Side all = own(values).shape({2, 3, 4});
  EXPECT_EQ(all.data, values.data());
  EXPECT_EQ(all.steps(), (Ints{48, 16, 4}));

  const Side part = all.box({1, 1, 0}, {1, 2, 4}).slice(2, 3, 2, -2).permute({2, 0, 1});
  EXPECT_EQ(part.lengths(), (Sizes{2, 1, 2}));
  EXPECT_EQ(part.steps(), (Ints{-8, 48, 16}));
  EXPECT_EQ(static_cast<const char*>(part.data) + part.offset,
            reinterpret_cast<const char*>(&values[19]));

  EXPECT_EQ(all.shape({6, 4}).steps(), (Ints{16, 4}));
  EXPECT_EQ(own(values).slice(0, 0, 12, 2).shape({3, 4}).steps(), (Ints{32, 8}));
  EXPECT_EQ(own(values).slice(0, 5, 1).shape({}).dimensions, 0);
  EXPECT_EQ(own(values).slice(0, 24, 0).lengths(), Sizes{0});
  EXPECT_EQ(own(nullptr, TRANSOM_DOUBLE, 0).lengths(), Sizes{0});
}

TEST(Views, StayAsTheyWereIfAPartIsImpossible) {
  const Ints values(12);
  const Side before = own(values).shape({3, 4});
  Side view = before;
  const Sizes ones(9, 1);
  const Ints order{1, 0};

  needs<3>(transom_view_of, values.data(), TRANSOM_INT32, 1, &view);
  needs<0, 2>(transom_view_shape, &view, 2, before.extents);
  needs<0>(transom_view_slice, &view, 0, 0, 1, 1);
  needs<0, 1, 2>(transom_view_box, &view, ones.data(), ones.data());
  needs<0, 1>(transom_view_permute, &view, order.data());
  needs<0, 2>(transom_view_select, &view, 0, order.data(), TRANSOM_INT32, 2);

  refused(transom_view_of(values.data(), 0, 1, &view), "type");
  refused(transom_view_shape(&view, 2, Sizes{5, 2}.data()), "5x2");
  refused(transom_view_shape(&view, 2, Sizes{(SIZE_MAX >> 1U) + 7, 2}.data()), "");
  for (const int axes : {-1, 9}) refused(transom_view_shape(&view, axes, ones.data()), "");
  for (const int axis : {-1, 2, 8}) {
    refused(transom_view_slice(&view, axis, 0, 1, 1), "axis");
    refused(transom_view_select(&view, axis, order.data(), TRANSOM_INT32, 2), "axis");
  }
  refused(transom_view_slice(&view, 1, 4, 1, 1), "slice");
  refused(transom_view_slice(&view, 1, 0, 3, 2), "slice");
  refused(transom_view_slice(&view, 1, 1, 3, -1), "slice");
  refused(transom_view_slice(&view, 1, SIZE_MAX, 2, 1), "slice");
  refused(transom_view_slice(&view, 1, 0, SIZE_MAX, 1), "slice");
  refused(transom_view_slice(&view, 1, 0, 3, PTRDIFF_MIN), "slice");
  refused(transom_view_box(&view, Sizes{1, 1}.data(), Sizes{1, 4}.data()), "");
  refused(transom_view_box(&view, Sizes{1, SIZE_MAX}.data(), Sizes{1, 2}.data()), "");
  for (const Ints& wrong : {Ints{0, 0}, Ints{0, 2}, Ints{-1, 0}}) {
    refused(transom_view_permute(&view, wrong.data()), "");
  }
  for (const transom_type type : Ints{0, TRANSOM_INT16, TRANSOM_FLOAT, 999}) {
    refused(transom_view_select(&view, 0, order.data(), type, 2), "");
  }
  EXPECT_EQ(std::memcmp(&view, &before, sizeof(view)), 0);  // NOLINT(bugprone-*): it has no padding

  view = before.permute(order);
  refused(transom_view_shape(&view, 1, Sizes{12}.data()), "contiguous");
}

TEST(Views, ThatWereMadeByHandAreCheckedBeforeAPartIsTaken) {
  const Ints values(12);
  const Ints order = count_from(0, 9);
  const Sizes zeros(9);
  for (const int axes : {-1, 9}) {
    Side view = own(values).with(&transom_view::dimensions, axes);
    refused(transom_view_shape(&view, 1, Sizes{12}.data()), "");
    refused(transom_view_slice(&view, 0, 0, 1, 1), "");
    refused(transom_view_box(&view, zeros.data(), zeros.data()), "");
    refused(transom_view_permute(&view, order.data()), "");
    refused(transom_view_select(&view, 0, order.data(), TRANSOM_INT32, 1), "");
  }
  Side vast = own(values).with_axis(0, 12, PTRDIFF_MAX / 2);
  refused(transom_view_slice(&vast, 0, 4, 1, 1), "");
  refused(transom_view_slice(&vast, 0, 0, 2, 4), "");
  refused(transom_view_box(&vast, Sizes{4}.data(), Sizes{1}.data()), "");
}

}  // namespace
}  // namespace transom::test::c

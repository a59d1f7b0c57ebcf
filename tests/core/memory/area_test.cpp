#include "support/matchers.hpp"

#include <transom/core.hpp>

#include <new>

namespace transom::test {
namespace {

/// A kind of area as a user would write one.
struct Counted final : MemorySource {
  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    if (bytes > 1000) throw OutOfMemory("that is too much");
    in_use += bytes;
    return static_cast<std::byte*>(::operator new(bytes, std::align_val_t(alignment)));
  }

  void release(std::byte* memory, std::size_t bytes, std::size_t alignment) noexcept override {
    in_use -= bytes;
    ::operator delete(memory, std::align_val_t(alignment));
  }

  std::size_t in_use = 0;
};

TEST(LocalArea, IsKeptAliveByItsBuffersAndNoLonger) {
  auto source = std::make_shared<Counted>();
  Buffer<double> first = Area(source).allocate<double>(10, {.alignment = 512});
  EXPECT_EQ(detail::address_of(first.data()) % 512, 0U);
  EXPECT_EQ(first.span().size(), 10U);
  EXPECT_EQ(view(first).slice(2, 1).data(), first.data() + 2);

  Buffer<double> second = std::move(first);
  EXPECT_EQ(first.size(), 0U);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(source->in_use, 80U);
  EXPECT_EQ(source.use_count(), 2);
  second = {};
  EXPECT_EQ(source->in_use, 0U);
  EXPECT_EQ(source.use_count(), 1);
}

TEST(LocalArea, NamesWhatItCannotDo) {
  Area area(std::make_shared<Counted>());
  EXPECT_EQ(area.allocate<int>(0).size(), 0U);
  EXPECT_ERROR(OutOfMemory, area.allocate<int>(251, {.name = "table"}), "too much", "table");
  EXPECT_ERROR(InvalidArgument, area.allocate<int>(SIZE_MAX), "-1 elements");
  EXPECT_ERROR(InvalidArgument, Area(nullptr), "null");
  const Area successor = std::move(area);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_ERROR(InvalidState, area.allocate<int>(1), "moved from");
}

}  // namespace
}  // namespace transom::test

// Records that call a handler at their target.
#include "mpi/area/area_impl.hpp"
#include "support/world.hpp"

#include <string>
#include <vector>

namespace transom::test {
namespace {

using Payload = std::span<const std::byte>;

class Handlers : public WithArea {
 protected:
  detail::AreaContext& context = detail::Access::inside(area)->context("a test");
  detail::MpiAmTransport& am = context.am;
};

TEST_F(Handlers, RunOnceAndInOrderWithTheirPayload) {
  SKIP_UNLESS(context.uses_mpi());
  std::vector<std::string> heard;
  const auto logger = [&](const std::string& name) {
    return am.add_handler([&heard, name](int origin, Payload payload) {
      heard.push_back(name + std::to_string(origin) + ':');
      for (const std::byte letter : payload) heard.back() += static_cast<char>(letter);
    });
  };
  const std::array ids{logger("a"), logger("b")};
  dma.fence();

  std::vector<std::string> expected;
  for (const std::size_t bytes : {0UL, 1UL, 7UL, 8UL, 1001UL, detail::wire::largest_record}) {
    const std::string text(bytes, static_cast<char>('c' + bytes % 20));
    am.call(next, ids[bytes % 2], std::as_bytes(std::span(text)));
    expected.push_back("ab"[bytes % 2] + std::to_string(previous) + ':' + text);
  }
  dma.fence();
  EXPECT_EQ(heard, expected);
}

TEST_F(Handlers, MayCallOthers) {
  SKIP_UNLESS(context.uses_mpi());
  std::vector<int> replies;
  const auto reply = am.add_handler([&](int origin, Payload) { replies.push_back(origin); });
  const auto request =
      am.add_handler([&](int origin, Payload) { am.call_from_handler(origin, reply, {}); });
  dma.fence();

  am.call(next, request, {});
  dma.fence();
  dma.fence();
  EXPECT_EQ(replies, std::vector{next});
}

}  // namespace
}  // namespace transom::test

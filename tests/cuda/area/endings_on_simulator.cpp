#include "cuda/area/endings.hpp"
#include "sim/sim.hpp"

namespace transom::test {
namespace {

[[maybe_unused]] const bool is_set = [] {
  expect_a_fault = [] {
    static const auto* const watch = new sim::Watch;
    static_cast<void>(watch);
  };
  expect_a_peers_fault = sim::forgive_leaks;
  return true;
}();

}  // namespace
}  // namespace transom::test

// Makes the simulator a library for Python's tests. Work runs as late as it can, which shows any
// order that is missing. Objects that are alive at the interpreter's exit are kept on purpose.
#include "sim/sim.hpp"

namespace {

[[maybe_unused]] const bool is_set_up = [] {
  transom::sim::configure({.schedule = transom::sim::Schedule::late});
  transom::sim::forgive_leaks();
  return true;
}();

}  // namespace

#include "sim/machine.hpp"
#include "sim/sim.hpp"

#include <cstdio>
#include <cstdlib>

namespace transom::sim {
namespace {

/// The machine, locked for the length of an expression.
struct Locked {
  Machine* operator->() const { return &Machine::instance(); }
  std::scoped_lock<std::recursive_mutex> lock{Machine::instance().mutex};
};

/// It runs after the program's static objects have gone.
[[gnu::destructor]] void report_leaks() {
  const std::vector<std::string> left = leaks();
  if (left.empty() || Locked()->forgives_leaks) return;
  for (const std::string& leak : left) std::fprintf(stderr, "simulator: leaked %s\n", leak.c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

Settings settings() { return Locked()->settings; }

void configure(const Settings& settings) {
  const Locked machine;
  machine->settings = settings;
  machine->random.seed(settings.seed);
}

std::size_t calls(std::string_view function) { return Locked()->calls[std::string(function)]; }

std::size_t host_waits() { return Locked()->host_waits; }

std::size_t queued_kernels() {
  const Locked machine;
  std::size_t count = 0;
  for (const CUstream_st& stream : machine->streams) {
    for (const Operation& operation : stream.operations) count += operation.resume ? 1U : 0U;
  }
  return count;
}

std::size_t context_uses(int device) {
  return Locked()->context_uses.at(static_cast<std::size_t>(device));
}

void fail_call(std::string_view function, cudaError_t error, std::size_t skipped) {
  Locked()->injected[std::string(function)] = {error, skipped};
}

void lose_context() {
  const Locked machine;
  machine->lose_context();
  for (const Region& region : machine->regions.all()) {
    if (region.kind != Region::imported) continue;
    --region.shared->importers;
    machine->regions.remove(region.base);
  }
}

void break_nccl_network(bool is_broken) { Locked()->breaks_nccl = is_broken; }

std::vector<std::string> leaks() {
  constexpr std::array kinds{"device memory", "an IPC mapping", "managed memory", "pinned memory",
                             "a registration"};
  const Locked machine;
  std::vector<std::string> left(machine->events.size(), "an event");
  left.insert(left.end(), machine->communicators, "a communicator");
  left.insert(left.end(), machine->graphs, "a graph");
  for (const CUstream_st& stream : machine->streams) {
    if (!stream.is_destroyed && !stream.is_default) left.emplace_back("a stream");
  }
  for (const Region& region : machine->regions.all()) left.emplace_back(kinds.at(region.kind));
  return left;
}

void forgive_leaks() { Locked()->forgives_leaks = true; }

void* alias_of(const void* address) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  const auto region = Machine::instance().regions.find(number);
  return region ? region->alias + (number - region->base) : const_cast<void*>(address);
}

Watch::Watch() { Locked()->watch = &reports_; }

Watch::~Watch() { Locked()->watch = nullptr; }

std::string Watch::take() {
  const Locked machine;
  return std::exchange(reports_, {});
}

}  // namespace transom::sim

// A target's side of the message route: it decodes a batch, and carries it out on a small window
// that AddressSanitizer guards.

#include "mpi/area/area_impl.hpp"
#include "mpi/transport/batch/executor.hpp"

#include <transom/mpi.hpp>

#include <cstdint>
#include <vector>

namespace {

using namespace transom::detail;

struct Target {
  Target() {
    static_cast<void>(context.pool.trim());
  }  // so that the exposed window is the only one

  const int started = MPI_Init(nullptr, nullptr);
  transom::WindowArea area{MPI_COMM_SELF};
  AreaContext& context = Access::inside(area)->context("a test");
  std::vector<std::uint64_t> memory = std::vector<std::uint64_t>(64);
  transom::SharedBuffer<std::uint64_t> exposed = area.expose(memory);
};

/// A rendezvous waits for a message of its own, which nobody here would send.
bool has_rendezvous(std::span<const std::byte> records) {
  wire::Command command{};
  for (wire::Reader reader(records); !reader.at_end() && reader.read(command);) {
    if (command.record.kind >= wire::Kind::rendezvous_put) return true;
  }
  return false;
}

}  // namespace

/// The first byte says whether a reply is asked for.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static auto* const target = new Target;
  if (size == 0) return 0;
  const auto given = std::as_bytes(std::span(data + 1, size - 1));
  const std::vector<std::byte> records(given.begin(), given.end());
  if (has_rendezvous(records)) return 0;

  const std::vector<Handler> handlers{[](int /*origin*/, std::span<const std::byte> payload) {
    const std::vector<std::byte> read(payload.begin(), payload.end());
  }};
  BatchExecutor executor(target->context.team, target->context.pool, handlers, 0);
  const bool wants_reply = *data % 2 != 0;
  if (wants_reply) executor.reply_in({});
  if (!executor.apply(records)) std::abort();
  if (executor.has_reply()) {
    static_cast<void>(executor.take_reply());
  } else if (wants_reply) {
    std::abort();
  }
  return 0;
}

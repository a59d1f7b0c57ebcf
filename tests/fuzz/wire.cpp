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

void discard_answers(const Team& team, SendQueue& outgoing) {
  for (int found = 1; !outgoing.reap() || found != 0;) {
    MPI_Status status{};
    MPI_Iprobe(0, batch_tag, team.comm(), &found, &status);
    if (found == 0) continue;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    std::vector<std::byte> answer(static_cast<std::size_t>(bytes));
    MPI_Recv(answer.data(), bytes, MPI_BYTE, 0, batch_tag, team.comm(), MPI_STATUS_IGNORE);
  }
}

}  // namespace

/// The first byte says whether an answer is asked for, and how much of the rest arrives first.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static auto* const target = new Target;
  if (size == 0) return 0;
  const auto given = std::as_bytes(std::span(data + 1, size - 1));
  const std::vector<std::byte> records(given.begin(), given.end());
  if (has_rendezvous(records)) return 0;

  const wire::MessageHeader envelope{
      *data % 2 == 0 ? wire::MessageHeader::batch : wire::MessageHeader::batch_with_ack, 0, 1};
  const auto fragment = std::span(records).first(std::min<std::size_t>(*data / 2, records.size()));
  const std::vector<Handler> handlers{[](int /*origin*/, std::span<const std::byte> payload) {
    const std::vector<std::byte> read(payload.begin(), payload.end());
  }};
  BatchExecutor applier(target->context.team, target->context.pool, handlers, 0);
  SendQueue outgoing;
  if (applier.apply(envelope, {fragment, false}, outgoing)) std::abort();
  if (!applier.apply(envelope, {records, true}, outgoing)) std::abort();
  discard_answers(target->context.team, outgoing);
  return 0;
}

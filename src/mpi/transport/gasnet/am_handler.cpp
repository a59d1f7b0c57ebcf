#include "mpi/transport/gasnet/am_handler.hpp"

#include "core/copy/copy.hpp"
#include "mpi/transport/batch/wire.hpp"
#include "mpi/window/processor_atomics.hpp"

#include <transom/area/detail/signal_words.hpp>

namespace transom::detail::gasnet {

std::uint64_t execute_am(std::span<const std::byte> records) noexcept {
  std::uint64_t held = 0;
  wire::Command command;
  for (wire::Reader reader(records); !reader.at_end() && reader.read(command);) {
    const std::uintptr_t address = command.record.offset;
    switch (command.record.kind) {
      case wire::Kind::accumulate:
        accumulate_by_processor(command.plan(0, command.data), command.operation.type,
                                command.operation.op);
        break;
      case wire::Kind::update: held = update_by_processor(address, command.update()); break;
      case wire::Kind::signal: increment(address); break;
      default: copy(command.plan(0, command.data));
    }
  }
  return held;
}

}  // namespace transom::detail::gasnet

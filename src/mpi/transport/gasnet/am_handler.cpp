#include "mpi/transport/gasnet/am_handler.hpp"

#include "mpi/transport/batch/interpreter.hpp"

namespace transom::detail::gasnet {
namespace {

/// It keeps an atomic's result itself, because a Reply would allocate inside GASNet's handler.
struct HandlerTarget : wire::LocalMemory {
  void execute(const wire::Command& command, std::uintptr_t base, wire::Reply& reply) {
    if (command.record.kind != wire::Kind::atomic)
      return LocalMemory::execute(command, base, reply);
    held = update_by_processor(base + command.record.offset, command.atomic(), atomics_lock);
  }

  std::uint64_t held = 0;
};

}  // namespace

std::uint64_t execute_am(std::span<const std::byte> records) noexcept {
  HandlerTarget target;
  wire::Reply unused;
  interpret(records, target, unused);
  return target.held;
}

}  // namespace transom::detail::gasnet

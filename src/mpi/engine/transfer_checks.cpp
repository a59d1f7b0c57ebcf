#include "mpi/engine/transfer_checks.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail {

void TransferChecks::throw_bad_operation(const char* call, Operation operation) {
  if (operation.op > Op::bit_xor) {
    throw InvalidArgument(
        concat(call, " has no operation number ", static_cast<int>(operation.op)));
  }
  throw InvalidArgument(
      concat(call, operation.op > Op::max
                       ? " cannot apply a bitwise operation to floating-point numbers"
                       : " cannot take the least or greatest of complex numbers, only their sum"));
}

void TransferChecks::throw_far_list(const Transfer& transfer) {
  const GlobalPtr& remote = transfer.remote().ptr;
  throw InvalidArgument(concat(transfer.mode.name, " on a stream selects only from this rank's ",
                               "memory, but was given a selection of ",
                               view_text(remote.buffer, remote.rank), buffer_note(remote.buffer)));
}

void TransferChecks::check_unusual_local(const char* call, const char* side,
                                         const GlobalPtr& local) const {
  if (!local.local) require_local(call, side, local);

  // The other area could be closed while the request is in flight.
  if (local.buffer != nullptr && local.buffer->area_base != &host_ && !is_on_device(local)) {
    throw InvalidArgument(
        concat(call, " was given a ", side, buffer_note(local.buffer),
               " of another area. Pass its span(), and keep it until the request is complete"));
  }
  check_reachable(call, local);
}

void TransferChecks::check_elsewhere(const char* call, const GlobalPtr& ptr) const {
  if (device_ == nullptr && is_on_device(ptr)) require_on_host(call, "side", ptr);
  if (ptr.buffer == nullptr || ptr.buffer->area_base == device_) return;
  throw InvalidArgument(concat(call, " was given a view", buffer_note(ptr.buffer),
                               " of another area. Use an engine of that area"));
}

void TransferChecks::throw_no_buffer(const char* call) {
  throw InvalidArgument(concat(call, " needs a target in one of the area's buffers, but ",
                               "was given the application's own memory"));
}

void TransferChecks::throw_bad_signal(const char* call, const SignalRef& ref) const {
  if (!ref.counters) throw_empty("signal");
  const bool on_device = ref.counters->area_base->on_device;
  throw InvalidArgument(concat(
      call, " was given ",
      on_device == signal_area().on_device ? "a signal of another area. Use an engine of that area"
      : on_device
          ? "a device area's signal, but this is a host engine. Use a StreamEngine, or "
            "WindowArea::signal"
          : "a host signal, but a stream cannot wait for one. Use DeviceWindowArea::signal"));
}

CopyPlan plan_of(const Transfer& transfer, bool is_remote_mapped) {
  const auto& [mode, to, from, signal] = transfer;
  if (const std::size_t bytes = contiguous_bytes(transfer))
    return {to.ptr.address, from.ptr.address, bytes, to.element_size};
  return {mode.name, to, from, transfer.is_get() && !is_remote_mapped ? source : destination};
}

}  // namespace transom::detail

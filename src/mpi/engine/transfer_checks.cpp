#include "mpi/engine/transfer_checks.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail {

void TransferChecks::throw_bad_accumulate(const Transfer& transfer) {
  const Operation& operation = transfer.mode.operation;
  if (transfer.to.indices)
    throw InvalidArgument("accumulate cannot scatter: only its source may select");
  throw InvalidArgument(
      operation.op > Op::bit_xor
          ? concat("accumulate has no operation number ", static_cast<int>(operation.op))
          : "accumulate cannot apply a bitwise operation to floating-point numbers");
}

void TransferChecks::check_local_side(const Transfer& transfer) const {
  const char* const call = transfer.mode.name;
  const char* const side = transfer.is_get() ? "destination" : "source";
  const GlobalPtr& local = transfer.local().ptr;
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

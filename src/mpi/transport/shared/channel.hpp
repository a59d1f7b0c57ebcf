#pragma once

#include "core/copy/copy.hpp"
#include "mpi/transport/transport.hpp"
#include "mpi/window/processor_atomics.hpp"

namespace transom::detail::shared {

/// Executes each request at once, so it never has one pending.
class Channel final : public detail::Channel {
 public:
  explicit Channel(const WindowPool& pool) noexcept : pool_(pool) {}

  SequenceNumber submit(const RoutedTransfer& transfer) override {
    const Operation& operation = transfer.mode.operation;
    operation.is_replace()
        ? copy(transfer.plan)
        : accumulate_by_processor(transfer.plan, operation, lock_of(transfer.remote));
    return 0;
  }

  SequenceNumber accumulate_run(const RemoteBuffer& remote, std::uintptr_t address,
                                std::span<const std::byte> data, Operation operation) override {
    accumulate_by_processor(address, data, operation, lock_of(remote));
    return 0;
  }

  std::uint64_t update(const RemoteBuffer& remote, std::uintptr_t element,
                       const AtomicOp& how) override {
    return update_by_processor(element, how, lock_of(remote));
  }

  void notify(const RemoteBuffer& /*remote*/, std::uintptr_t counter) override {
    increment(counter);
  }

  bool test(int /*rank*/, SequenceNumber /*sequence*/) override { return true; }
  void wait(int /*rank*/, SequenceNumber /*sequence*/) override {}
  void wait_source(int /*rank*/, SequenceNumber /*sequence*/) override {}
  void flush(int /*rank*/) override {}
  void flush() override {}
  void submit_pending() override {}
  void retire() override {}
  [[nodiscard]] bool is_idle() const override { return true; }

 private:
  [[nodiscard]] RankLock* lock_of(const RemoteBuffer& remote) const noexcept {
    return pool_.atomics_lock(remote.rank);
  }

  const WindowPool& pool_;  // only while the area is open
};

}  // namespace transom::detail::shared

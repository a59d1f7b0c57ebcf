#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/util/buffer_refs.hpp"
#include "core/util/byte_buffer.hpp"
#include "mpi/transport/batch/deliveries.hpp"
#include "mpi/transport/batch/remote_error.hpp"
#include "mpi/transport/batch/wire.hpp"

#include <transom/export.hpp>
#include <transom/layout/detail/copy_bytes.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail {

/// The window of a request's remote side. A plan's address minus `base` is an offset in it.
struct RemoteWindow {
  std::uint16_t window;
  std::uintptr_t base;
};

[[nodiscard]] inline wire::Record record_of(wire::Kind kind, const RemoteWindow& remote,
                                            std::uintptr_t address, std::size_t bytes) noexcept {
  return {kind, 0, remote.window, static_cast<std::uint32_t>(bytes), address - remote.base};
}

using wire::SignalledPut;

/// Requests to one rank, encoded as wire.hpp says, with what it takes to complete them here.
/// Each plan holds at most `wire::largest_record` bytes.
class TRANSOM_EXPORT Batch {
 public:
  /// Data that travels as a message of its own.
  struct Rendezvous {
    std::span<std::byte> memory;
    bool incoming;
  };

  Batch(std::uint64_t batch_id, ByteBuffer storage);

  /// A put that continues the previous put extends that one's record.
  void add(const RemoteWindow& remote, const CopyPlan& plan, const TransferMode& mode);

  /// The bytes that `add` writes for each run of a plan, besides its data.
  [[nodiscard]] static std::size_t index_width(const CopyPlan& plan, Side remote) noexcept;

  /// Consecutive small puts of the same size also share a record, which is a scatter.
  void put(const RemoteWindow& remote, std::uintptr_t address, std::span<const std::byte> data);

  void accumulate(const RemoteWindow& remote, std::uintptr_t address,
                  std::span<const std::byte> data, Operation operation);
  void update(const RemoteWindow& remote, std::uintptr_t element, const AtomicOp& how,
              std::uint64_t& held);
  void signal(const RemoteWindow& remote, std::uintptr_t counter);
  void add_rendezvous(const RemoteWindow& remote, std::uintptr_t address, const Rendezvous& local);

  /// Has the target run one of its handlers. The payload may be empty, or in two parts.
  void call(HandlerId handler, std::span<const std::byte> payload,
            std::span<const std::byte> more = {});

  /// If the last record is a scatter of at least `fewest` puts, `room_to_scatter` returns up to
  /// `most` bytes for more entries. `keep_scattered` adds those up to `filled`, and returns the
  /// bytes added.
  [[nodiscard]] std::span<std::byte> room_to_scatter(std::size_t fewest, std::size_t most);
  std::size_t keep_scattered(const std::byte* filled);

  /// Whether the last two puts are apart. The last record must be a scatter that has both.
  [[nodiscard]] bool ends_scattered() const noexcept;

  /// Roughly the memory that the batch and its reply take while they are in flight.
  [[nodiscard]] std::size_t weight() const noexcept {
    return message.size() + deliveries.weight() + weight_of_calls;
  }

  /// Whether data comes back for it.
  [[nodiscard]] bool has_results() const noexcept {
    return !deliveries.empty() || std::ranges::any_of(rendezvous, &Rendezvous::incoming);
  }

  /// Whether its message says all, and the target's processor can execute that without waiting.
  [[nodiscard]] bool is_self_contained() const noexcept {
    return rendezvous.empty() && !needs_mpi_atomics;
  }
  [[nodiscard]] bool has_only_writes() const noexcept {
    return deliveries.empty() && is_self_contained();
  }

  [[nodiscard]] std::span<const std::byte> records() const noexcept {
    return message.span().subspan(sizeof(wire::MessageHeader));
  }

  std::uint64_t id;
  std::shared_ptr<RemoteErrorSlot> sender;  ///< Also identifies the channel.
  ByteBuffer message;                       ///< With room for a MessageHeader in front.
  std::vector<Rendezvous> rendezvous;
  Deliveries deliveries;
  std::size_t runs = 0;             ///< The separate runs that its requests have at the target.
  std::size_t weight_of_calls = 0;  ///< Set by the channel, if its requests may become MPI calls.
  bool has_signal = false;
  bool has_accumulate = false;
  bool needs_mpi_atomics = false;  ///< Set by the channel.
  BufferRefs remote_buffers;       ///< Needed until it has been sent.
  BufferRefs local_buffers;        ///< Needed until it is locally complete.

 private:
  [[nodiscard]] std::byte* room_for_put(const RemoteWindow& remote, std::uintptr_t address,
                                        std::size_t bytes);
  [[nodiscard]] std::byte* room_for_operands(std::size_t bytes);
  void open(const wire::Record& record);
  [[nodiscard]] std::byte* lengthen(std::size_t bytes);
  void append_indices(const CopyPlan& plan, Side remote);

  // The last record, if later puts can join it: where it is, a copy, and where its last put ended.
  std::size_t open_at_ = 0;
  wire::Record open_{};
  std::uint64_t open_end_ = 0;
};

}  // namespace transom::detail

/// \file
/// The control messages of staged copies. A chunk's control message is sent as soon as the chunk is
/// enqueued. Its data follows as a separate message when the stream gets there.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/util/text.hpp"
#include "cuda/memory/device_block.hpp"
#include "mpi/transport/batch/wire.hpp"

#include <transom/error.hpp>

#include <array>
#include <cstdint>
#include <optional>

namespace transom::detail::gpu {

/// Throws Error for a request of `origin` that names memory or a signal which this rank lacks.
[[noreturn]] inline void throw_gone(int origin, const char* what) {
  throw Error(concat("a request of rank ", origin, " names ", what,
                     " that is gone. Was a view used after its buffer was freed?"));
}

/// Identifies a buffer to the rank that holds it.
struct RemoteBufferId {
  enum Space : std::uint8_t { device_block, host_window };

  [[nodiscard]] static RemoteBufferId of(const DeviceAllocation& buffer) noexcept {
    return {device_block, static_cast<std::uint32_t>(*buffer.slot)};
  }

  Space space;
  std::uint32_t id;
};

/// The elements of a remote buffer that one chunk is for.
struct RemoteLayout : wire::Layout {
  /// The plan's addresses on the `remote` side must be offsets in `buffer`.
  [[nodiscard]] static RemoteLayout of(const RemoteBufferId& buffer, const CopyPlan& plan,
                                       Side remote) {
    return {Layout::of(plan, remote), buffer};
  }

  /// For the target: the address of the device buffer. Throws unless the elements lie in it.
  [[nodiscard]] std::uintptr_t device_base(DeviceBlockTable& blocks, int origin) const {
    const DeviceBlock* const block = blocks.find(buffer.id);
    if (block == nullptr || offset > block->bytes || reach() > block->bytes - offset) {
      throw_gone(origin, "device memory");
    }
    return block->piece.address;
  }

  RemoteBufferId buffer;
};

/// What the target does when a chunk arrives.
struct Command {
  enum Action : std::uint8_t {
    nothing,
    put,  ///< Unpacks it.
    get,  ///< Sends a chunk back.
    echo  ///< Sends an empty chunk back.
  };

  Action action = nothing;
  RemoteLayout layout{};
  Operation operation{};
  std::optional<SignalKey> signal{};
};

/// The direction of a pipeline: from the origin to the target, or backward for replies.
enum class Flow : std::uint8_t { forward, backward };

struct ControlMessage {
  enum Kind : std::uint8_t {
    chunk,    ///< A chunk of `number` bytes follows.
    credit,   ///< The chunks up to `number` have been enqueued at their destination.
    query,    ///< Asks for a receipt, once `number` chunks have been delivered.
    receipt,  ///< `number` chunks have been delivered.
    lost,     ///< The sender's GPU runs nothing any more.
    failure   ///< The sender's area has failed, for `cause`.
  };

  Kind kind;
  Flow flow = Flow::forward;  ///< Of the chunks that it is about.
  bool wants_credit = false;
  std::uint32_t endpoint = 0;
  std::uint64_t number = 0;
  std::uint64_t ring_bytes = 0;
  Command command{};
  std::array<char, 200> cause{};
};

}  // namespace transom::detail::gpu

#pragma once

#include "core/util/buffer_refs.hpp"
#include "core/util/byte_buffer.hpp"
#include "mpi/comm/rank_map.hpp"
#include "mpi/transport/transport.hpp"

#include <transom/dma/detail/request_cursor.hpp>

namespace transom::detail {

/// Collects one engine's stream of `accumulate_value` calls, and gives them to its channels sorted
/// by rank, as indexed accumulates. Callers hold its lock, and no channel's.
class UpdateLog final : public CompletionSource {
 public:
  /// It takes updates of buffers whose atomics go by `remote`, where they do not by `direct`.
  /// The channels must last until the last `submit` of an update.
  UpdateLog(const Team& team, Channel& direct, Channel& remote)
      : team_(team), direct_(direct), remote_(remote) {
    share_among_threads();
  }

  /// Lets the engine append updates at `cursor`. It must have nothing to submit.
  void open(UpdateCursor& cursor, const Allocation& buffer, Operation operation,
            std::size_t element_size);

  /// These keep the updates at the cursor, and let go of that. The first is for the engine's
  /// thread, and the second for any other.
  void close() noexcept;
  void interrupt();

  /// Closes the cursor, and submits all updates. If it throws, it keeps those that it has not.
  void submit();

  [[nodiscard]] bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int /*rank*/, SequenceNumber /*sequence*/) override {}

 private:
  /// Requests to one rank. Each is complete only after all earlier ones.
  struct Submitted {
    Request latest;
    Request tested;  // stays the same while more are submitted, so that a loop of tests ends
    SequenceNumber tested_through = 0;
  };

  template <std::size_t Bytes>
  void sort_and_submit();
  void keep_until(const std::byte* filled) noexcept {
    updates_.truncate(address_of(filled) - address_of(updates_.data()));
    cursor_ = nullptr;
  }
  void submit_to(int rank, std::span<const std::uintptr_t> addresses, const std::byte* values,
                 std::size_t& submitted);

  const Team& team_;
  Channel& direct_;
  Channel& remote_;
  UpdateCursor* cursor_ = nullptr;  // while it is open
  SequenceNumber sequence_ = 0;     // of all the updates since it was last opened
  const Allocation* buffer_ = nullptr;
  BufferRefs refs_;
  Operation operation_;
  std::size_t element_size_ = 0;
  ByteBuffer updates_;
  ByteBuffer scratch_;
  RankMap<Submitted> submitted_;
};

}  // namespace transom::detail

#pragma once

#include "mpi/comm/send_queue.hpp"
#include "mpi/transport/batch/wire.hpp"
#include "mpi/window/window_pool.hpp"

#include <map>
#include <string>
#include <vector>

namespace transom::detail {

/// Carries out one other rank's batches on this rank's memory, in order, and never blocks on it.
/// A request that does not lie within a window moves nothing, and its batch is answered
/// whether or not that was asked for.
class BatchExecutor {
 public:
  BatchExecutor(const Team& team, const WindowPool& pool, int origin)
      : team_(team), pool_(pool), origin_(origin) {}

  /// What has come of a batch.
  struct Progress {
    std::span<const std::byte> records;
    bool is_whole;
  };

  /// Goes as far as it can with a message that is a batch. If that was not the end, it must be
  /// given the same message again.
  [[nodiscard]] bool apply(const wire::MessageHeader& header, const Progress& arrived,
                           SendQueue& outgoing);

  /// Whether it holds nothing that a later batch needs.
  [[nodiscard]] bool is_idle() { return are_rendezvous_complete(); }

  /// Whether MPI was still moving data in or out of a window, when it was last asked.
  [[nodiscard]] bool is_moving(const Window& window) const {
    return rendezvous_.contains(window.id());
  }

 private:
  void reply(std::uint64_t batch_id, SendQueue& outgoing);
  void execute(const wire::Command& command, const Window& window);
  void scatter(const wire::Command& command, const Window& window);
  void refuse(const wire::Command& command);
  [[nodiscard]] const Window* window_for(const wire::Command& command);
  void complete_atomics();
  [[nodiscard]] bool apply_records(const Progress& arrived);
  [[nodiscard]] bool are_rendezvous_complete();
  void note_stray(std::uint16_t window, std::size_t offset, std::size_t bytes);

  const Team& team_;
  const WindowPool& pool_;
  int origin_;

  // The batch in progress.
  bool started_ = false;
  std::size_t applied_ = 0;  // bytes of its records
  ByteBuffer reply_;
  const Window* window_ = nullptr;  // of its latest request
  MPI_Win unflushed_ = MPI_WIN_NULL;

  std::map<std::uint16_t, RequestSet> rendezvous_;  // by window
  RequestSet strays_;                               // bulk messages that were refused
  std::vector<ByteBuffer> discarded_;               // room for their data
  std::vector<std::uint64_t> holes_;                // in the answer
  std::string error_;
};

}  // namespace transom::detail

#pragma once

#include "mpi/comm/messages.hpp"
#include "mpi/transport/batch/interpreter.hpp"
#include "mpi/window/window_pool.hpp"

#include <transom/export.hpp>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace transom::detail {

/// Runs on the target of a batch, on whichever thread makes progress. It must not block.
using Handler = std::function<void(int origin, std::span<const std::byte> payload)>;

/// Executes one origin's batches on this rank's memory, in order, and never waits for that origin.
/// A request outside its window moves nothing, and its batch gets an error reply even if it asked
/// for no ack.
class TRANSOM_EXPORT BatchExecutor : public wire::LocalMemory {
 public:
  /// `handlers` are by HandlerId.
  BatchExecutor(const Team& team, const WindowPool& pool, const std::vector<Handler>& handlers,
                int origin)
      : LocalMemory{pool.atomics_lock(team.rank())},
        team_(team),
        pool_(pool),
        handlers_(handlers),
        origin_(origin) {}

  /// Asks for a reply to the next batch, which is then finished only once all earlier ones are.
  void reply_in(ByteBuffer storage);

  /// Executes as much of a batch as it can. Until it returns true, it must be given the same batch.
  [[nodiscard]] bool apply(std::span<const std::byte> records) {
    return apply_signalled_put(records) || apply_any(records);
  }
  [[nodiscard]] bool has_started() const noexcept { return started_; }

  struct Reply {
    ByteBuffer message;  ///< With room for a MessageHeader in front.
    std::uint32_t text_bytes;
  };

  /// Whether the batch that has just been finished has a reply, which must then be taken.
  [[nodiscard]] bool has_reply() const noexcept {
    return reply_.data.size() != 0 || !error_.empty();
  }
  [[nodiscard]] Reply take_reply();

  /// Tests the rendezvous messages. If all are complete, it holds nothing that a later batch needs.
  [[nodiscard]] bool is_idle() {
    return (rendezvous_.empty() || test_rendezvous()) && refused_.are_complete();
  }

  /// Whether MPI was still moving data in or out of a window at the latest such test.
  [[nodiscard]] bool is_moving(const Window& window) const {
    return rendezvous_.contains(window.id());
  }

  [[nodiscard]] bool is_moving() const noexcept { return !rendezvous_.empty(); }

  // As the interpreter's target.
  [[nodiscard]] bool admit(const wire::Command& command);
  [[nodiscard]] std::optional<std::uintptr_t> locate(const wire::Command& command,
                                                     std::size_t offset, std::size_t bytes);
  void execute(const wire::Command& command, std::uintptr_t base, wire::Reply& reply);

 private:
  [[nodiscard]] Envelope envelope(int tag) const noexcept { return {team_.comm(), origin_, tag}; }

  /// The short way for the batch that programs wait for. It does all or nothing.
  [[nodiscard, gnu::always_inline]] bool apply_signalled_put(std::span<const std::byte> records) {
    const std::optional<wire::SignalledPut> batch = wire::SignalledPut::read(records);
    if (!batch || started_ || !rendezvous_.empty() || !refused_.empty()) return false;
    const auto& [record, data, signal] = *batch;
    const auto [window, counters] = pool_.windows(record.window, signal.window);
    if (window == nullptr || !window->holds(record.offset, record.bytes) || counters == nullptr ||
        !counters->holds(signal.offset, signal.bytes)) {
      return false;
    }
    move_elements<1>(to_pointer(window->base() + record.offset), data, record.bytes);
    increment(counters->base() + signal.offset);
    return true;
  }
  [[nodiscard]] bool apply_any(std::span<const std::byte> records);

  [[nodiscard]] bool test_rendezvous();
  void refuse(const wire::Command& command, std::size_t offset, std::size_t bytes);
  void complete_atomics();

  const Team& team_;
  const WindowPool& pool_;
  const std::vector<Handler>& handlers_;
  int origin_;

  // The batch in progress.
  bool started_ = false;
  std::size_t applied_ = 0;  // bytes of its records
  wire::Reply reply_{.header_bytes = sizeof(wire::MessageHeader)};
  const Window* window_ = nullptr;  // of its latest request
  MPI_Win unflushed_ = MPI_WIN_NULL;

  std::map<std::uint16_t, RequestSet> rendezvous_;  // by window
  RequestSet refused_;                              // the rendezvous messages of refused requests
  std::vector<ByteBuffer> discarded_;               // room for their data

  std::string error_;
};

}  // namespace transom::detail

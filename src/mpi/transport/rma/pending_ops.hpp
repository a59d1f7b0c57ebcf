#pragma once

#include "mpi/transport/batch/batch.hpp"
#include "mpi/transport/batch/interpreter.hpp"
#include "mpi/window/flush.hpp"
#include "mpi/window/mpi_atomics.hpp"
#include "mpi/window/window_pool.hpp"

#include <list>
#include <vector>

namespace transom::detail::rma {

/// One-sided calls to one rank that are not flushed yet, and what they need until then. It avoids
/// `MPI_Rput` and strided `MPI_Rget`, which several MPIs get wrong.
class PendingOps {
 public:
  PendingOps(const Team& team, int rank, RemoteErrorSlot& error)
      : team_(team), rank_(rank), error_(error) {}

  /// Puts or gets a run in place. `offset` is in the rank's share of the window.
  void move(const Window& window, std::uintptr_t offset, const Batch::Rendezvous& local);

  /// Adds 1 to the SignalWords at that offset. It does not wait for earlier calls.
  static void raise(const RmaTarget& target, std::uintptr_t counter);

  /// Turns a batch into calls: one for all its contiguous puts to a window, and one for each other
  /// request. Returns how many there were.
  std::size_t replay(Batch&& batch, const WindowPool& pool);

  /// False if `complete_remote` is known to have to wait for the target.
  [[nodiscard]] bool is_answered() {
    const auto probed = probed_.lock();
    if (!probed) return true;
    if (!probe) probe = std::make_unique<FlushProbe>();
    return probe->is_answered({rank_, probed->get()});
  }

  /// Whether it has entered exposed arrays, and so must be completed before its caller returns.
  [[nodiscard]] bool must_complete() const noexcept { return dynamic_ != nullptr; }

  /// Frees the sources, and delivers the gets.
  void complete_locally();

  /// Completes everything, at the target too.
  void complete_remote();

  BufferRefs buffers;
  std::unique_ptr<FlushProbe> probe;
  std::uint64_t first_batch = UINT64_MAX;
  std::uint64_t quiets = 0;  ///< The transport's count at the latest call.

 private:
  /// A batch that has become calls, and the memory that those use.
  struct Staged {
    Batch batch;
    wire::Reply reply{};
    std::list<ByteBuffer> packed{};
  };

  class Calls;
  [[nodiscard]] bool touch(const Window& window, std::size_t bytes);
  void issue(const Window& window, std::uintptr_t offset, const Batch::Rendezvous& local, int count,
             MPI_Datatype type) const;
  void make_room(std::size_t runs);
  void flush();
  void flush_each(int (*call)(int, MPI_Win), const char* name);
  void deliver();

  const Team& team_;
  int rank_;
  RemoteErrorSlot& error_;
  quirks::WindowFaults faults_;  // of its windows, which are alike
  DynamicWindow* dynamic_ = nullptr;
  std::vector<std::uint16_t> entered_;  // the exposed arrays that it has entered
  std::vector<std::uint16_t> revoked_;  // those of them that were revoked
  std::vector<Window::WeakRef> windows_;
  Window::WeakRef probed_;
  std::list<Staged> staged_;
  std::size_t unflushed_runs_ = 0;
  bool may_linger_ = false;  // whether a get, or a put that MPI does not copy at once, is pending
};

}  // namespace transom::detail::rma

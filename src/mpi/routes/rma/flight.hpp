#pragma once

#include "mpi/atomics/by_mpi.hpp"
#include "mpi/flush.hpp"
#include "mpi/post/batch.hpp"
#include "mpi/window_pool.hpp"

#include <list>
#include <vector>

namespace transom::detail::rma {

/// One-sided calls to one rank that are not flushed yet, and what they need until then. It avoids
/// `MPI_Rput` and strided `MPI_Rget`, which several MPIs get wrong.
class Flight {
 public:
  Flight(const Team& team, int rank) : team_(team), rank_(rank) {}

  /// Puts or gets a run in place. `offset` is in the rank's share of the window.
  void move(const Window& window, std::uintptr_t offset, const Batch::Bulk& local);

  /// Turns a batch into calls: one for all its contiguous puts to a window, and one for each other
  /// request. Returns how many there were.
  std::size_t replay(Batch&& batch, const WindowPool& pool);

  /// False if `land` is known to have to wait for the target.
  [[nodiscard]] bool is_answered() {
    const auto probed = probed_.lock();
    if (!probed) return true;
    if (!probe) probe = std::make_unique<Probe>();
    return probe->is_answered(rank_, probed->get());
  }

  /// Frees the sources, and delivers the gets.
  void complete_locally();

  /// Completes everything, at the target too.
  void land();

  Pins buffers;
  std::unique_ptr<Probe> probe;
  std::uint64_t first_batch = UINT64_MAX;
  std::uint64_t settles = 0;  ///< The transport's count, at the latest call.

 private:
  struct Staged {
    Batch batch;
    Bytes answer;
    std::list<Bytes> packed;
  };

  /// Contiguous puts to one window, on their way into one call.
  struct Scatter {
    void add(std::size_t offset, std::span<const std::byte> bytes);

    const Window* window = nullptr;
    std::vector<MPI_Aint> displacements;
    std::vector<int> lengths;
    Bytes data;
  };

  void issue(const Window& window, const wire::Command& command, Staged& staged);
  void issue(Scatter& scatter, Staged& staged);
  void touch(const Window& window);
  void make_room(std::size_t runs);
  void flush();
  void flush_each(int (*call)(int, MPI_Win), const char* name);
  void deliver();

  const Team& team_;
  int rank_;
  std::vector<Window::Lease> windows_;
  Window::Lease probed_;  // never an exposed one, whose memory may be gone by then
  std::list<Staged> staged_;
  std::size_t unflushed_runs_ = 0;
  bool may_linger_ = false;  // a get, or a put that MPI would not copy at once
};

}  // namespace transom::detail::rma

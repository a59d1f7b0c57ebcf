/// \file
/// What the patterns perform on: ranks, an area, and the rivals' own equipment.
#pragma once

#include "mpi/handles.hpp"
#include "tool/bench/harness/options.hpp"
#include "tool/bench/harness/pattern.hpp"

#include <transom/mpi.hpp>

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <thread>

namespace transom::bench {

using Word = std::uint64_t;

/// The ranks that run a case. MPI errors on its communicator end the job, so rivals check nothing.
class Fixture {
 public:
  /// Collective. A stage is `crowded` if its ranks share cores. Only one that leaves the route
  /// unset has rivals.
  Fixture(MPI_Comm ranks, bool oversubscribed, const Options& given, std::optional<Route> route);

  [[nodiscard]] bool is_first() const noexcept { return rank == 0; }
  [[nodiscard]] bool is_one_node() const noexcept { return one_node_; }

  [[nodiscard]] bool is_oversubscribed() const noexcept { return oversubscribed_; }

  /// Neither is `MPI_Barrier` or `MPI_Allreduce`, which may spin on a core that a rank needs to get
  /// here. They serve Transom's areas.
  void barrier() const { static_cast<void>(allreduce_max(0.0)); }
  [[nodiscard]] double allreduce_max(double own) const;
  [[nodiscard]] std::size_t allreduce_max(std::size_t own) const {
    return static_cast<std::size_t>(allreduce_max(static_cast<double>(own)));
  }

  /// Why a contender cannot run any case here; empty if it can.
  [[nodiscard]] std::string skip_reason(Variant variant) const;

  /// For the floor: waits for a flag that a peer stores to.
  void wait_flag(Word& flag, Word value) const {
    while (std::atomic_ref(flag).load(std::memory_order_acquire) < value) {
      if (oversubscribed_) std::this_thread::yield();
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  }

  /// A barrier for a passive target: in plain MPI, unless Transom's route has to be served.
  void passive_barrier(Variant variant);

  /// For the floor: a barrier of loads and stores.
  void flag_barrier();

  const Options& options;
  MPI_Comm comm;
  WindowArea area;
  Engine dma;
  int rank;
  int peer;  ///< The other rank of two.

 private:
  SharedBuffer<Word> barrier_flag_;
  std::vector<Word*> peer_flags_;
  Word barriers_ = 0;
  bool has_baselines_;
  bool oversubscribed_;
  bool one_node_;
  std::string window_failure_;
};

/// A zeroed window from `MPI_Win_allocate`, used from a page boundary.
/// Collective. It holds nothing if the stage cannot run one-sided MPI.
class MpiWindow {
 public:
  enum class Sync : bool { lock_all, fence };

  MpiWindow(const Fixture& fixture, std::size_t words, Sync sync = Sync::lock_all);

  [[nodiscard]] MPI_Win handle() const noexcept { return win_.get(); }
  [[nodiscard]] std::span<Word> words() const noexcept { return words_; }

  /// The displacement of one of a rank's words, or of the peer's.
  [[nodiscard]] MPI_Aint at(int rank, std::size_t word) const noexcept {
    return starts_[static_cast<std::size_t>(rank)] + static_cast<MPI_Aint>(word * sizeof(Word));
  }
  [[nodiscard]] MPI_Aint at(std::size_t word) const noexcept { return at(peer_, word); }

  /// Waits, inside MPI, until one of this rank's words has reached `value`.
  void wait_flag(const Fixture& fixture, std::size_t word, Word value) const {
    const std::atomic_ref flag(words_[word]);
    for (int found = 0; flag.load(std::memory_order_acquire) < value; sync()) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, fixture.comm, &found, MPI_STATUS_IGNORE);
    }
  }

  void put(std::span<const Word> data, std::size_t word) const {
    const auto bytes = static_cast<int>(data.size_bytes());
    MPI_Put(data.data(), bytes, MPI_BYTE, peer_, at(word), bytes, MPI_BYTE, handle());
  }

  void get(std::span<Word> data, std::size_t word) const {
    const auto bytes = static_cast<int>(data.size_bytes());
    MPI_Get(data.data(), bytes, MPI_BYTE, peer_, at(word), bytes, MPI_BYTE, handle());
  }

  /// Copies `data` to the start of this rank's words, if the window exists.
  void store(std::span<const Word> data) const {
    if (words_.empty()) return;
    std::ranges::copy(data, words_.begin());
    sync();
  }

  void flush() const { MPI_Win_flush(peer_, handle()); }
  void sync() const { MPI_Win_sync(handle()); }

 private:
  detail::Win win_;
  detail::Epoch epoch_;
  std::span<Word> words_;
  std::vector<MPI_Aint> starts_;
  int peer_;
};

/// Two-sided messages of words between the two ranks of a stage.
inline void send(const Fixture& fixture, std::span<const Word> data) {
  MPI_Send(data.data(), static_cast<int>(data.size()), MPI_UINT64_T, fixture.peer, 0, fixture.comm);
}

inline void receive(const Fixture& fixture, std::span<Word> data) {
  MPI_Recv(data.data(), static_cast<int>(data.size()), MPI_UINT64_T, fixture.peer, 0, fixture.comm,
           MPI_STATUS_IGNORE);
}

}  // namespace transom::bench

/// \file
/// The resources that cases run on: ranks, an area, and plain MPI windows for the baselines.
#pragma once

#include "mpi/runtime/handles.hpp"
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

/// A communicator with an area and an engine. MPI errors on the communicator end the job, so the
/// baselines need not check return codes.
class Fixture {
 public:
  /// Collective. `oversubscribed` says that ranks share cores. The baselines run only on a fixture
  /// whose `route` is unset.
  Fixture(MPI_Comm ranks, bool oversubscribed, const Options& given, std::optional<Route> route);

  [[nodiscard]] bool is_first() const noexcept { return rank == 0; }
  [[nodiscard]] bool is_one_node() const noexcept { return one_node_; }

  [[nodiscard]] bool is_oversubscribed() const noexcept { return oversubscribed_; }

  /// These make progress on Transom's areas while they wait. `MPI_Barrier` and `MPI_Allreduce` may
  /// instead spin on a core that another rank needs.
  void barrier() const { static_cast<void>(allreduce_max(0.0)); }
  [[nodiscard]] double allreduce_max(double own) const;
  [[nodiscard]] std::size_t allreduce_max(std::size_t own) const {
    return static_cast<std::size_t>(allreduce_max(static_cast<double>(own)));
  }

  /// Returns why a variant cannot run any case on this fixture, or nothing if it can.
  [[nodiscard]] std::string skip_reason(Variant variant) const;

  /// Spins until a peer has stored at least `value` to `flag`. The lower bound uses it.
  void wait_flag(Word& flag, Word value) const {
    while (std::atomic_ref(flag).load(std::memory_order_acquire) < value) {
      if (oversubscribed_) std::this_thread::yield();
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  }

  /// The barrier in which a passive target waits. It is plain MPI, unless the variant is Transom on
  /// a route that needs the target to make progress.
  void passive_barrier(Variant variant);

  /// A barrier made of loads and stores. The lower bound uses it.
  void flag_barrier();

  const Options& options;
  MPI_Comm comm;
  WindowArea area;
  Engine dma;
  int rank;
  int peer;  ///< The other rank, if there are two.

 private:
  SharedBuffer<Word> barrier_flag_;
  std::vector<Word*> peer_flags_;
  Word barriers_ = 0;
  bool has_baselines_;
  bool oversubscribed_;
  bool one_node_;
  std::string window_failure_;
};

/// A zeroed window from `MPI_Win_allocate`, whose words start at a page boundary. Its constructor
/// is collective. It is empty if the fixture cannot run one-sided MPI.
class MpiWindow {
 public:
  enum class Sync : bool { lock_all, fence };

  MpiWindow(const Fixture& fixture, std::size_t words, Sync sync = Sync::lock_all);

  [[nodiscard]] MPI_Win handle() const noexcept { return win_.get(); }
  [[nodiscard]] std::span<Word> words() const noexcept { return words_; }

  /// Returns the displacement of a word on `rank`, or by default on the peer.
  [[nodiscard]] MPI_Aint at(int rank, std::size_t word) const noexcept {
    return starts_[static_cast<std::size_t>(rank)] + static_cast<MPI_Aint>(word * sizeof(Word));
  }
  [[nodiscard]] MPI_Aint at(std::size_t word) const noexcept { return at(peer_, word); }

  /// Waits until one of this rank's words has reached `value`, and lets MPI progress meanwhile.
  void wait_flag(const Fixture& fixture, std::size_t word, Word value) const {
    const std::atomic_ref flag(words_[word]);
    for (int found = 0; flag.load(std::memory_order_acquire) < value; sync()) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, fixture.comm, &found, MPI_STATUS_IGNORE);
    }
  }

  /// Atomically stores `value` to one of the peer's words, and waits until it is there.
  void set_flag(std::size_t word, Word value) const {
    MPI_Accumulate(&value, 1, MPI_UINT64_T, peer_, at(word), 1, MPI_UINT64_T, MPI_REPLACE,
                   handle());
    flush();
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

/// These send and receive words between the two ranks of a fixture, with blocking MPI calls.
inline void send(const Fixture& fixture, std::span<const Word> data) {
  MPI_Send(data.data(), static_cast<int>(data.size()), MPI_UINT64_T, fixture.peer, 0, fixture.comm);
}

inline void receive(const Fixture& fixture, std::span<Word> data) {
  MPI_Recv(data.data(), static_cast<int>(data.size()), MPI_UINT64_T, fixture.peer, 0, fixture.comm,
           MPI_STATUS_IGNORE);
}

}  // namespace transom::bench

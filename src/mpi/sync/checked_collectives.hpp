#pragma once

#include "mpi/comm/reductions.hpp"
#include "mpi/comm/shm_segment.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/sync/deadlock_detector.hpp"
#include "mpi/sync/small_allreduce.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>

namespace transom::detail {

/// The collectives of an area. `leave` is what a rank does inside `MPI_Finalize`.
enum class Collective : std::uint8_t {
  allocate,
  expose,
  signals,
  fence,
  trim,
  close,
  grid_halo,
  mesh_halo,
  halo_buffers,
  device_area,
  device_allocate,
  device_signals,
  stream_fence,
  device_trim,
  device_close,
  leave
};

/// The call that the application made.
[[nodiscard]] const char* name_of(Collective collective);

/// How the ranks of an area meet and decide, by Rounds, and so with no MPI collective.
///
/// Each rank says which collective it is in, so one that is in another is found out. A finalizing
/// rank needs nothing to be cancelled: it joins round after round as `leave`, until all do.
class Agreement {
 public:
  /// Collective. `team` must outlive it.
  explicit Agreement(const Team& team);

  /// A round without words. Like `vote`, it throws PeerError if some rank is in another collective.
  /// After a Timeout the ranks are out of step, and only leaving is left.
  void meet(Collective collective) { decide(collective, Merge::max, {}); }

  /// Returns the outcome of a ballot; see ballot.hpp.
  template <class Ballot>
  [[nodiscard]] Ballot vote(Collective collective, Ballot ballot) {
    static_assert(std::has_unique_object_representations_v<Ballot> &&
                  sizeof(Ballot) <= sizeof(Rounds::Words) - sizeof(Consensus));
    decide(collective, Merge::max, std::as_writable_bytes(std::span(&ballot, 1)));
    return ballot;
  }

  /// Replaces any number of words by their bitwise OR over all ranks. It may only follow a round of
  /// the same collective, as across nodes it is an MPI collective.
  void unite(Collective collective, std::span<std::uint64_t> words);

  /// Takes a step towards leaving, without blocking. True once every rank is leaving.
  [[nodiscard]] bool try_leave();

  /// Whether a rank of this node is leaving.
  [[nodiscard]] bool is_leaving(int rank) const noexcept;

  /// Says to its node that this rank has let go of the area. Returns whether all there have.
  [[nodiscard]] bool let_go() noexcept;

  /// Whether no rank of this node has been told so within `quiet`.
  [[nodiscard]] bool is_first_to_speak(std::chrono::nanoseconds quiet) noexcept;

  /// Who has yet to join the round in progress, as the end of a sentence about it.
  [[nodiscard]] std::string describe_absence() const;

  using Vigil = RollCall::Vigil;

  /// For each slow turn of any wait for another rank. It attends this area's RollCall, and the
  /// joint one of all areas on the same ranks, which the first of them holds. Once the wait is
  /// hopeless it throws PeerError, which names what it was for as Patience does.
  void keep_vigil(Vigil& vigil, std::uint64_t progress, const std::function<std::string()>& what);

  /// What the area adds to those. Without one, no wait is ever hopeless.
  class Witness {
   public:
    [[nodiscard]] virtual RollCall::Outlook outlook(std::span<const ThreadId> stuck) = 0;
    [[nodiscard]] virtual std::optional<RollCall::Verdict> attend_jointly(const Vigil& vigil) = 0;
    [[nodiscard]] virtual std::uint64_t id() const noexcept = 0;

   protected:
    ~Witness() = default;
  };
  void set_witness(Witness& witness) noexcept { witness_ = &witness; }
  [[nodiscard]] RollCall& joint_roll_call() noexcept { return joint_roll_call_; }

  /// Collective, before the area is freed.
  void finish() {
    roll_call_.finish();
    joint_roll_call_.finish();
  }

  /// The shared memory that it holds on this rank, in one window.
  [[nodiscard]] std::size_t bytes() const noexcept { return segment_.own().size(); }

 private:
  enum class Merge : std::uint8_t { max, bit_or };

  /// One rank's share of the segment.
  struct Board {
    alignas(128) std::atomic<bool> leaving;
    std::atomic<bool> has_let_go;
    std::atomic<std::chrono::steady_clock::time_point> last_notice;  // of the node, on its first
    Rounds::Board collectives;
    Rounds::Board roll_call;
    Rounds::Board joint_roll_call;
  };

  [[nodiscard]] Rounds rounds_on(Rounds::Board Board::*part, Tag tag, std::size_t words) const;
  void decide(Collective collective, Merge merge, std::span<std::byte> ballot);
  void begin(Collective collective, Merge merge, std::span<const std::byte> ballot);
  [[noreturn]] void refuse(Collective collective) const;
  [[noreturn]] void throw_mismatch(Collective own);
  [[nodiscard]] Board& board(std::size_t neighbour) const noexcept;
  [[nodiscard]] Consensus collectives() const noexcept;

  static constexpr int nobody = -1;

  const Team& team_;
  Segment segment_;
  Rounds rounds_;  // of a Consensus on the collective, and then the ballot
  Collective latest_ = Collective::leave;
  RollCall roll_call_;
  RollCall joint_roll_call_;
  Vigil while_leaving_{{Wait::collective, static_cast<std::uint8_t>(Collective::leave)}};
  Witness* witness_ = nullptr;
  std::atomic<int> leaver_ = nobody;  // the first that was seen
};

}  // namespace transom::detail

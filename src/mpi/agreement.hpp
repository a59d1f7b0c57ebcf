#pragma once

#include "mpi/ballot.hpp"
#include "mpi/segment.hpp"
#include "mpi/team.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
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

/// How the ranks of an area meet and decide, with no MPI collective.
///
/// In a round every rank gives a few words and learns their maxima. The words spread through shared
/// memory within each node, by messages among the nodes' first ranks, and back through shared
/// memory: O(log ranks) steps in all. A round also orders memory, as a barrier with release and
/// acquire does.
///
/// Each rank says which collective it is in, so one that is in another is found out. A finalizing
/// rank needs nothing to be cancelled: it joins round after round as `leave`, until all do.
class Agreement {
 public:
  /// Collective. `team` must outlive it.
  explicit Agreement(const Team& team);

  /// A round without words. Like `vote`, it throws PeerError if some rank is in another collective.
  void meet(Collective collective) { decide(collective, Merge::max, {}); }

  /// Returns the outcome of a ballot; see ballot.hpp.
  template <class Ballot>
  [[nodiscard]] Ballot vote(Collective collective, Ballot ballot) {
    static_assert(std::has_unique_object_representations_v<Ballot> &&
                  sizeof(Ballot) <= sizeof(Words) - sizeof(Consensus));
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

  /// Whether all other ranks are known to be leaving. Always false across nodes.
  [[nodiscard]] bool is_deserted() const noexcept;

  /// The shared memory that it holds on this rank, in one window.
  [[nodiscard]] std::size_t bytes() const noexcept { return segment_.own().size(); }

 private:
  enum class Merge : std::uint8_t { max, bit_or };
  enum class Stage : std::uint8_t { idle, node, network, release };

  /// A Consensus on the collective, and then the ballot.
  using Words = std::array<std::uint64_t, 31>;

  /// What one rank shows to its node in one step. Rounds alternate between two sets of these, as no
  /// rank can be two rounds ahead of another.
  struct alignas(128) Post {
    std::atomic<std::uint64_t> round;
    Words words;
  };

  /// One rank's share of the segment.
  struct Board {
    static constexpr std::size_t node_steps = 6;
    alignas(128) std::atomic<bool> leaving;
    std::array<std::array<Post, node_steps>, 2> steps;
    std::array<Post, 2> outcome;
  };

  void decide(Collective collective, Merge merge, std::span<std::byte> ballot);
  void begin(Collective collective, Merge merge, std::span<const std::byte> ballot);
  [[nodiscard]] bool advance();
  [[nodiscard]] bool advance_on_node() noexcept;
  [[nodiscard]] bool advance_among_leaders();
  void finish_round();
  void publish(Post& post) const noexcept;
  [[nodiscard]] bool absorb(const Post& post) noexcept;
  void absorb(const Words& other) noexcept;
  [[nodiscard]] Board& board(std::size_t neighbour) const noexcept;
  [[nodiscard]] Consensus collectives() const noexcept;

  const Team& team_;
  Segment segment_;
  int leader_rank_ = 0;
  int leader_count_ = 0;

  // The round in progress.
  std::uint64_t round_ = 0;
  Stage stage_ = Stage::idle;
  Merge merge_ = Merge::max;
  std::size_t word_count_ = 0;
  Words words_{};
  std::size_t step_ = 0;
  std::size_t stride_ = 0;    // how far away this step's first peer is
  std::size_t distance_ = 0;  // and the next one to hear from
  Words sent_{};
  Words received_{};
  std::array<MPI_Request, 2> requests_{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
};

}  // namespace transom::detail

#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/plan/p2p_link.hpp"
#include "mpi/plan/shared_file.hpp"

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace transom::detail::halo {

/// Owns what outlasts an area's halos: their cables, as one lasts until both its ends have hung up,
/// and the file for their mailboxes.
class LinkPool {
 public:
  explicit LinkPool(const Team& team) noexcept : team_(team) {}

  /// Collective. Null if this node's ranks cannot share one.
  [[nodiscard]] std::shared_ptr<SharedFile> file();

  /// Collective. A new cable to each of `ranks`.
  [[nodiscard]] std::vector<P2pLink*> connect(std::span<const int> ranks);

  /// Any thread may give one back. The neighbour learns of it at once if that may enter MPI.
  void disconnect(P2pLink& p2p);

  /// Gives them all back, as this rank is leaving.
  void disconnect_all();

  /// Waits until all have wound down, and frees the mailboxes' memory. Every rank must be doing the
  /// same.
  void finish();

  /// The ranks that cables have sent to since the last call. No exchange may be starting.
  [[nodiscard]] std::vector<int> take_addressed();

  /// Frees those that have wound down. Returns whether none is left to.
  bool sweep();

 private:
  const Team& team_;
  std::vector<Comm> comms_;  // another whenever the tags run out
  std::int64_t next_tag_ = 0;
  std::shared_ptr<SharedFile> file_;
  std::vector<std::weak_ptr<SharedFile>> all_files_;  // as halos keep the earlier ones
  std::mutex mutex_;
  std::list<P2pLink> connected_;
  std::list<P2pLink> leaving_;
};

}  // namespace transom::detail::halo

#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/comm/shared_file.hpp"
#include "mpi/plan/p2p_link.hpp"

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace transom::detail::plan {

/// Owns what outlives an area's plans: each P2pLink, which lasts until both its ends have closed,
/// and the file that holds the cells of each ShmLink.
class LinkPool final : public AreaExtension {
 public:
  explicit LinkPool(AreaContext& context) noexcept : team_(context.team), am_(context.am) {}

  /// Collective. The area's pool, which the first plan attaches to it.
  [[nodiscard]] static LinkPool& of(AreaImpl& area);

  /// Collective. Null if this node's ranks cannot share one.
  [[nodiscard]] std::shared_ptr<SharedFile> file();

  /// Collective. A new link to each of `ranks`.
  [[nodiscard]] std::vector<P2pLink*> connect(std::span<const int> ranks);

  /// Any thread may close a link. The neighbour is told at once if that thread may enter MPI.
  void disconnect(P2pLink& p2p);

  [[nodiscard]] bool is_quiet() override;
  void release_unused() override { sweep(); }
  void begin_finalize() override { disconnect_all(); }

  /// Waits until all links have drained, and frees the shared memory.
  void tear_down(const char* reason) override;

 private:
  void disconnect_all();

  /// The ranks that links have sent to since the last call. No exchange may be starting.
  [[nodiscard]] std::vector<int> take_destinations();

  /// Frees the links that have drained. Returns whether none is left to drain.
  bool sweep();

  const Team& team_;
  MpiAmTransport& am_;
  std::vector<Comm> comms_;  // a new one whenever the tags run out
  std::int64_t next_tag_ = 0;
  std::shared_ptr<SharedFile> file_;
  std::vector<std::weak_ptr<SharedFile>> all_files_;  // as plans keep the earlier ones
  std::mutex mutex_;
  std::list<P2pLink> connected_;
  std::list<P2pLink> closing_;
};

}  // namespace transom::detail::plan

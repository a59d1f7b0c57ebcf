#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/window/deferred_free_table.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/export.hpp>

namespace transom::detail {

/// What host and device areas have in common: all ranks allocate together, each frees by itself,
/// and once the area is closed its calls throw.
class TRANSOM_EXPORT CollectiveArea : public AreaInfo {
 public:
  /// Throws InvalidState, naming `operation`, once the area is closed.
  void require_open(const char* operation) const {
    if (!open) throw_closed(operation);
  }

  /// Throws InvalidArgument, naming `operation`, if there is no such rank.
  void check_rank(const char* operation, int peer, const BufferBase* buffer = nullptr) const {
    if (peer < 0 || peer >= size) throw_no_rank(operation, peer, buffer);
  }

  /// The range of this rank alone, for buffers that no other rank reaches by loads and stores.
  [[nodiscard]] const DirectRanks& own_rank_only() const noexcept { return alone_; }

  [[nodiscard]] DeferredFreeTable& frees() const noexcept { return frees_; }

 protected:
  CollectiveArea(const Team& team, bool is_on_device) noexcept
      : AreaInfo{{true, is_on_device}, team.rank(), team.size()},
        alone_{static_cast<unsigned>(team.rank()), 1} {}

  void mark_closed(const char* reason) noexcept {
    open = false;
    alone_.count = 0;
    closed_by_ = reason;
  }

 private:
  [[noreturn]] void throw_closed(const char* operation) const;
  [[noreturn]] void throw_no_rank(const char* operation, int peer, const BufferBase* buffer) const;

  DirectRanks alone_;
  mutable DeferredFreeTable frees_;
  const char* closed_by_ = nullptr;
};

}  // namespace transom::detail

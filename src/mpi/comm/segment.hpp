#pragma once

#include "mpi/comm/team.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail {

/// The size of one rank's share of new memory.
struct SegmentRequest {
  std::size_t needed = 0;
  /// Further blocks of `needed` bytes, or of a page, are added up to this if memory is plentiful.
  std::size_t wanted = 0;
  std::size_t alignment = 1;

  /// If given, it is called with the share before that is touched, and may throw.
  std::function<void(std::span<std::byte>)> prepare{};
};

/// Collective. Returns the size of this rank's share, in whole pages: all that is wanted, or less
/// if memory is short on any node. Throws OutOfMemory on every rank if any node has no room for
/// what is needed. Ranks with equal requests get equal sizes.
[[nodiscard]] std::size_t grant(const Team& team, const SegmentRequest& size);

/// Memory with a share for each rank of a team. Its first contents are unspecified.
class Segment {
 public:
  virtual ~Segment() = default;

  [[nodiscard]] std::span<std::byte> own() const noexcept { return own_; }

  /// Where the share of each of the team's `node_ranks()` begins in this process; 0 if it is not
  /// mapped.
  [[nodiscard]] std::span<const std::uintptr_t> bases() const noexcept { return bases_; }

  /// Keeps `own()` mapped after the segment is destroyed. Null if that is not possible.
  [[nodiscard]] const std::shared_ptr<const void>& keep_alive() const noexcept {
    return keep_alive_;
  }

  /// Gives a range of a share, which nobody will read again, back to the system if it can.
  virtual void discard(std::span<std::byte> /*range*/) const noexcept {}

  /// The share of a rank of this node, which must be mapped.
  [[nodiscard]] virtual std::span<std::byte> share(std::size_t node_rank) const noexcept = 0;

 protected:
  explicit Segment(const Team& team) : bases_(team.node_ranks().size()) {}

  std::span<std::byte> own_;
  std::shared_ptr<const void> keep_alive_;
  std::vector<std::uintptr_t> bases_;
};

/// Collective. Makes the segments of a route that can reach only memory that it has allocated.
using SegmentFactory = std::unique_ptr<Segment> (*)(const Team& team, const SegmentRequest& size);

}  // namespace transom::detail

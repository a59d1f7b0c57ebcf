#pragma once

#include "mpi/comm/segment.hpp"
#include "mpi/transport/gasnet/conduit.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace transom::detail::gasnet {

/// The memory of a window, carved out of the one segment that GASNet attaches in each process.
/// Building one is collective. No request to it may be in flight when it is destroyed.
class GasnetSegment final : public Segment {
 public:
  /// Starts GASNet if need be. Throws InvalidArgument if the team is then not the whole job, and
  /// OutOfMemory if a segment is full.
  GasnetSegment(const Team& team, const SegmentRequest& size);

  [[nodiscard]] static std::unique_ptr<Segment> make(const Team& team, const SegmentRequest& size) {
    return std::make_unique<GasnetSegment>(team, size);
  }

  [[nodiscard]] std::span<std::byte> share(std::size_t node_rank) const noexcept override;

  /// Where a rank's share begins, if it holds those bytes.
  [[nodiscard]] std::optional<Address> base_for(int rank, std::size_t offset,
                                                std::size_t bytes) const noexcept;

 private:
  /// A range of this process's segment.
  class Range {
   public:
    /// It is empty if there is no room.
    Range(std::size_t bytes, std::size_t alignment);
    Range(const Range&) = delete;
    Range& operator=(const Range&) = delete;
    ~Range();

    [[nodiscard]] std::span<std::byte> memory() const noexcept { return memory_; }

   private:
    std::size_t offset_ = 0;
    std::size_t taken_ = 0;
    std::span<std::byte> memory_;
  };

  struct Extent {
    Address base;
    std::size_t bytes;
  };

  void reserve(const SegmentRequest& size);
  void take_range(std::size_t bytes, std::size_t alignment);

  const Team& team_;
  std::vector<Extent> extents_;  // by rank
};

}  // namespace transom::detail::gasnet

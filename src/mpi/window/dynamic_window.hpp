#pragma once

#include "mpi/comm/shm_segment.hpp"
#include "mpi/runtime/own_pages.hpp"
#include "mpi/window/flush.hpp"

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail {

/// One MPI window for all of an area's exposed arrays, for an MPI without a progress hook. Building
/// and destroying one are collective.
///
/// An array's owner may free it at any time, and MPI would not notice. So each array has a guard.
/// An origin increments the guard's `users`, and then reads whether the array is revoked. The owner
/// revokes it, and then waits until `users` is 0.
class DynamicWindow {
 public:
  /// Throws MpiError on every rank if MPI cannot make one.
  explicit DynamicWindow(const Team& team);
  ~DynamicWindow();

  [[nodiscard]] MPI_Win handle() const noexcept { return epoch_.get(); }
  [[nodiscard]] ProbeTarget probed(int rank) const noexcept {
    return {rank, handle(), guard_at(rank, 0)};
  }

  /// The owner calls these, in this order. Only the first and the last enter MPI.
  void attach(std::uint16_t id, std::span<std::byte> array);
  void revoke(std::uint16_t id) noexcept;
  [[nodiscard]] bool is_in_use(std::uint16_t id) const noexcept;
  void detach(std::span<std::byte> array) const;

  /// An origin calls these. Whatever `enter` returns, it must flush and `leave` before it returns
  /// to the application, so that the owner never waits for application code.
  [[nodiscard]] bool enter(int rank, std::uint16_t id);
  void leave(int rank, std::span<const std::uint16_t> ids);
  void flush(int rank) const;

 private:
  struct Guard {
    std::int64_t users;
    std::int64_t is_revoked;
  };

  [[nodiscard]] Guard& own_guard(std::uint16_t id) const noexcept;
  [[nodiscard]] MPI_Aint guard_at(int rank, std::uint16_t id) const noexcept;
  void count(int rank, std::uint16_t id, const std::int64_t& change) const;

  const Team& team_;
  std::shared_ptr<OwnPages> guards_;
  std::vector<std::uint64_t> guards_by_rank_;  // their addresses
  std::optional<WindowQuota> quota_;
  Win win_;
  Epoch epoch_;
};

}  // namespace transom::detail

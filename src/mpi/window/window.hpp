#pragma once

#include "mpi/comm/shm_segment.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/handles.hpp"
#include "mpi/runtime/quirks.hpp"
#include "mpi/window/dynamic_window.hpp"

#include <transom/area/route.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// How a new window is to be reached by the ranks that do not map it.
struct WindowConfig {
  Route route;
  bool may_fall_back;  ///< To messages, if MPI cannot make a window for `rma`.
  SegmentFactory segment_factory = nullptr;  ///< Without one, MPI makes the memory.

  /// Whether to find out if one-sided calls need the target's help. Otherwise that is as given.
  bool tries_passive_progress = false;

  /// Whether messages may take the place of one-sided calls that need the target's help, or that
  /// could crash, or outlast a timeout. The window is then only for the application's own calls.
  bool may_prefer_messages = false;
  std::optional<bool> has_passive_progress{};
  bool is_for_counters = false;
};

/// An array of the application's, and how other ranks are to reach it.
struct Exposure {
  std::span<std::byte> array;
  Route route;
  DynamicWindow* dynamic;  ///< For `rma`.
};

/// Throws RouteUnavailable, for `rma` where MPI has made no window.
[[noreturn]] void throw_no_window(const Error& why);

/// Memory on every rank of a team, and the route to it. The memory is either a segment that buffers
/// are carved from, or an exposed array. Building and destroying a window are collective.
class Window {
 public:
  Window(const Team& team, std::uint16_t id, const WindowConfig& config,
         const SegmentRequest& size);
  Window(const Team& team, std::uint16_t id, const Exposure& exposure);
  ~Window();

  /// It is the same on all ranks, and names the window in messages.
  [[nodiscard]] std::uint16_t id() const noexcept { return id_; }

  /// The route of copies to ranks that are not reached directly; `shared` if there are none.
  [[nodiscard]] Route route() const noexcept { return route_; }

  /// The route of atomics to those ranks. On `rma` they are MPI's atomics, which all ranks must
  /// then use. On any other route the target's processor executes them.
  [[nodiscard]] Route atomics_route() const noexcept { return atomics_route_; }
  [[nodiscard]] bool has_mpi_atomics() const noexcept { return atomics_route_ == Route::rma; }

  /// Whether even the owner of the memory must use MPI's atomics. It need not if MPI executes them
  /// all in the owner's own calls, provided that it is on the only thread that makes those.
  [[nodiscard]] bool owner_needs_mpi_atomics() const noexcept {
    return has_mpi_atomics() && !has_atomics_in_owners_calls_;
  }

  /// The route of an atomic that this thread makes.
  [[nodiscard]] Route atomics_route(const GlobalPtr& target, const Team& team) const noexcept {
    const bool is_by_processor = !has_mpi_atomics() || (has_atomics_in_owners_calls_ &&
                                                        target.local && team.may_enter_mpi());
    return target.direct != nullptr && is_by_processor ? Route::shared : atomics_route_;
  }

  /// Whether copies or atomics go by messages, though `rma` was intended.
  [[nodiscard]] bool has_fallen_back() const noexcept { return intended_route_ != atomics_route_; }

  /// Whether one-sided calls between nodes need no MPI call at their target, if that has been
  /// tried.
  [[nodiscard]] std::optional<bool> has_passive_progress() const noexcept {
    return has_passive_progress_;
  }

  /// This rank's memory, and the address of its offset 0, which may lie before that.
  [[nodiscard]] std::span<std::byte> own() const noexcept { return own_; }
  [[nodiscard]] const std::uintptr_t& base() const noexcept { return base_; }

  [[nodiscard]] bool holds(std::size_t offset, std::size_t bytes) const noexcept {
    const std::size_t start = offset - (address_of(own_.data()) - base_);
    return start <= own_.size() && bytes <= own_.size() - start && !is_revoked();
  }

  /// Call it when this rank frees exposed memory. The window then holds nothing, but requests that
  /// have begun may still access the memory. `detach` follows once those are complete.
  void revoke() const noexcept;
  [[nodiscard]] bool is_revoked() const noexcept {
    return is_revoked_.load(std::memory_order_relaxed);
  }
  void detach() const;

  /// Null unless this is exposed memory on `rma`, which an origin must enter first.
  [[nodiscard]] DynamicWindow* dynamic() const noexcept { return dynamic_; }

  /// Null for exposed memory, which no other rank maps.
  [[nodiscard]] const Segment* segment() const noexcept {
    return segment_ ? &*segment_ : custom_segment_.get();
  }

  /// The MPI window over the whole team, in a lock-all epoch. Null if there is none.
  [[nodiscard]] MPI_Win handle() const noexcept {
    return dynamic_ != nullptr ? dynamic_->handle() : epoch_.get();
  }
  [[nodiscard]] const quirks::WindowFaults& faults() const noexcept { return faults_; }
  [[nodiscard]] ProbeTarget probed(int rank) const noexcept {
    return dynamic_ != nullptr ? dynamic_->probed(rank) : ProbeTarget{rank, handle()};
  }

  /// For code that holds none of the window's buffers. Another thread's collective may free the
  /// window, but waits while a WeakRef is locked. All calls have been flushed before one expires.
  using WeakRef = std::weak_ptr<const Epoch>;
  [[nodiscard]] WeakRef weak_ref() const noexcept { return self_; }

  /// Where a rank's offset 0 is in `handle()`.
  [[nodiscard]] std::size_t displacement(int rank) const noexcept {
    if (dynamic_ != nullptr) return bases_by_rank_[static_cast<std::size_t>(rank)];
    return created_ ? 0 : segment_->displacement(static_cast<std::size_t>(rank));
  }

  /// How many of MPI's windows this takes.
  [[nodiscard]] std::size_t handle_count() const noexcept {
    return (segment_ ? 1U : 0U) + (created_ ? 1U : 0U);
  }

  /// What a higher library keeps of a window, such as its registration with a device.
  struct Extension {
    Extension() = default;
    Extension(const Extension&) = delete;
    Extension& operator=(const Extension&) = delete;
    virtual ~Extension() = default;
  };

  /// It is destroyed before the memory. Its owner guards it against other threads.
  [[nodiscard]] std::unique_ptr<Extension>& extension() const noexcept { return extension_; }

 private:
  void create(const Team& team, const WindowConfig& config);

  std::uint16_t id_;
  Route intended_route_;
  Route route_ = intended_route_;
  Route atomics_route_ = intended_route_;
  std::optional<bool> has_passive_progress_;
  bool has_atomics_in_owners_calls_ = false;
  std::optional<ShmSegment> segment_;
  std::unique_ptr<Segment> custom_segment_;
  std::span<std::byte> own_;
  std::uintptr_t base_ = 0;
  std::optional<WindowQuota> quota_;
  Win created_;
  Epoch epoch_;
  quirks::WindowFaults faults_;
  DynamicWindow* dynamic_ = nullptr;
  std::vector<std::uint64_t> bases_by_rank_;  // in the dynamic window
  mutable bool is_attached_ = false;
  mutable std::atomic<bool> is_revoked_ = false;
  std::shared_ptr<const Epoch> self_{&epoch_, [](const Epoch*) {}};
  mutable std::unique_ptr<Extension> extension_;
};

}  // namespace transom::detail

#pragma once

#include "mpi/comm/collectives.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <vector>

namespace transom::detail::gpu {

/// The pairs of a node's ranks between which CUDA IPC works. A batch system that hides GPUs, MIG,
/// and PCIe without peer access each allow only some. Both ranks of a pair always give the same
/// answer.
class IpcPairs {
 public:
  /// What a failure to share says about later attempts.
  enum class Failure : bool { ends_the_pair, concerns_this_handle };

  /// `may_share` must be the same on all ranks.
  IpcPairs(const Team& team, bool may_share);

  /// Whether the next handle will be shared with that rank.
  [[nodiscard]] bool has(std::size_t node_rank) const { return are_paired_[node_rank]; }

  /// Whether every rank is paired with every other. The answer is the same on all ranks.
  [[nodiscard]] bool is_complete() const noexcept { return is_complete_; }

  /// Collective. Passes the result of `make()` to `open(node_rank, handle)` on each paired rank.
  /// Either may throw CudaError. Returns, by node rank, whether that worked in both directions.
  template <class Make, class Open>
  std::vector<bool> share(const Make& make, const Open& open, Failure failure);

 private:
  /// Collective. `cause` is this rank's first error, if it had one.
  void agree(std::vector<bool>& works, const std::string& cause, Failure failure);

  const Team& team_;
  std::vector<std::atomic<bool>> are_paired_;  // by node rank; false for this one
  std::atomic<bool> is_complete_;
  bool has_warned_ = false;
};

template <class Make, class Open>
std::vector<bool> IpcPairs::share(const Make& make, const Open& open, Failure failure) {
  std::string cause;
  const auto succeeds = [&](const auto& step) {
    try {
      return step(), true;
    } catch (const CudaError& error) {
      if (cause.empty()) cause = error.what();
      return false;
    }
  };
  std::optional<decltype(make())> own;
  if (std::ranges::any_of(are_paired_, [](bool is_paired) { return is_paired; }))
    succeeds([&] { own = make(); });
  const auto all = gather_on_node(team_, own);
  std::vector<bool> works(all.size());
  for (std::size_t i = 0; i < all.size(); ++i)
    works[i] = has(i) && own && all[i] && succeeds([&] { open(i, *all[i]); });
  agree(works, cause, failure);
  return works;
}

}  // namespace transom::detail::gpu

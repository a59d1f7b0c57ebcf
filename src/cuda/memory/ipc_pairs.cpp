#include "cuda/memory/ipc_pairs.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/reductions.hpp"

#include <utility>

namespace transom::detail::gpu {

IpcPairs::IpcPairs(const Team& team, bool may_share)
    : team_(team),
      are_paired_(team.node_ranks().size()),
      is_complete_(team.size() == 1 || (may_share && !team.spans_nodes())) {
  for (std::size_t i = 0; i < are_paired_.size(); ++i)
    are_paired_[i] = may_share && i != team.node_rank();
}

void IpcPairs::agree(std::vector<bool>& works, const std::string& cause, Failure failure) {
  const AnyRank has_failed = allreduce_max(team_, AnyRank(!cause.empty(), team_.rank()));
  if (!has_failed) return;

  // A bit for each pair, which either of its ranks may set.
  const std::size_t ranks = works.size();
  std::vector<std::uint64_t> broken(divide_up(ranks * ranks, 64));
  const auto bit_of = [&](std::size_t other) {
    return std::min(other, team_.node_rank()) * ranks + std::max(other, team_.node_rank());
  };
  for (std::size_t i = 0; i < ranks; ++i)
    broken[bit_of(i) / 64] |= std::uint64_t{!works[i]} << bit_of(i) % 64;
  allreduce(team_, team_.node(), broken, MPI_BOR);

  std::string others;
  for (std::size_t i = 0; i < ranks; ++i) {
    works[i] = (broken[bit_of(i) / 64] >> bit_of(i) % 64 & 1U) == 0;
    if (works[i] || !has(i)) continue;
    others += concat(others.empty() ? "" : ", ", team_.node_ranks()[i]);
    if (failure == Failure::ends_the_pair) are_paired_[i] = false;
  }
  if (failure == Failure::ends_the_pair) is_complete_ = false;

  if (std::exchange(has_warned_, true) || team_.rank() != has_failed.rank()) return;
  warn(concat("copies between the GPU of rank ", team_.rank(), " and that of rank ", others,
              " are staged through MPI, as ", without_prefix(cause), ". ",
              failure == Failure::ends_the_pair
                  ? "CUDA IPC needs each rank to see the others' GPUs. Under Slurm, ask for "
                    "--gpus-per-node in place of --gpus-per-task or --gpu-bind, and call "
                    "use_nearest_device. In a container, share the host's IPC and PID namespaces"
                  : "Other ranks can map exposed memory only if it comes from cudaMalloc"));
}

}  // namespace transom::detail::gpu

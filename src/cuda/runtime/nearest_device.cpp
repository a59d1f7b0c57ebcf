#include "cuda/runtime/nearest_device.hpp"

#include "core/numa/topology.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/runtime/runtime.hpp"
#include "mpi/area/options.hpp"
#include "mpi/area/registry.hpp"
#include "mpi/comm/collectives.hpp"

#include <transom/area/nearest_device.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <tuple>

namespace transom {
namespace detail::gpu {
namespace {

/// Identifies a GPU within its node, whatever its number is in this process.
std::uint64_t identity_of(int device) {
  cudaDeviceProp properties{};
  TRANSOM_CUDA(cudaGetDeviceProperties, &properties, device);
  return std::hash<std::string_view>()({properties.uuid.bytes, sizeof properties.uuid.bytes});
}

/// The GPUs that one rank sees, in a fixed size for the allgather.
struct VisibleDevices {
  std::array<DeviceInfo, 64> candidates{};
  std::size_t count = 0;
};

VisibleDevices list_visible_devices() {
  VisibleDevices visible;
  visible.count = std::min(static_cast<std::size_t>(device_count()), visible.candidates.size());
  const Topology topology(Topology::WithDevices{});
  const Processors own = topology.binding();
  for (std::size_t i = 0; i < visible.count; ++i) {
    const auto device = static_cast<int>(i);
    std::array<char, 32> bus_id{};
    TRANSOM_CUDA(cudaDeviceGetPCIBusId, bus_id.data(), bus_id.size(), device);
    visible.candidates.at(i) = {identity_of(device), topology.distance(own, bus_id.data())};
  }
  return visible;
}

}  // namespace

std::vector<std::size_t> share_out(std::span<const std::vector<DeviceInfo>> ranks) {
  std::map<std::uint64_t, std::size_t> users;
  for (const auto& candidates : ranks) {
    for (const DeviceInfo& candidate : candidates) users[candidate.identity] = 0;
  }
  const std::size_t share = divide_up(ranks.size(), users.size());

  std::vector<std::size_t> choices;
  for (const auto& candidates : ranks) {
    const auto best = std::ranges::min_element(candidates, {}, [&](const DeviceInfo& candidate) {
      const std::size_t count = users[candidate.identity];
      return std::tuple(count / share, candidate.distance, count);
    });
    ++users[best->identity];
    choices.push_back(static_cast<std::size_t>(best - candidates.begin()));
  }
  return choices;
}

void require_own_gpus(const Team& team, int device,
                      const std::function<void(const std::string&)>& refuse) {
  std::uint64_t own = 0;
  all_or_none(team, [&] { own = identity_of(device); });
  const auto all = gather_on_node(team, own);
  all_or_none(team, [&] {
    for (std::size_t i = team.node_rank() + 1; i < all.size(); ++i) {
      if (all[i] != own) continue;
      refuse(concat("rank ", team.rank(), " shares its GPU with rank ", team.node_ranks()[i]));
    }
  });
}

std::vector<bool> find_native_atomics(const Team& team, int device) {
  std::uint64_t own = 0;
  all_or_none(team, [&] { own = identity_of(device); });
  const auto all = gather_on_node(team, own);
  std::map<std::uint64_t, bool> by_identity{{own, true}};
  all_or_none(team, [&] {
    const bool is_one_gpu = std::ranges::count(all, own) == std::ssize(all);
    for (int other = 0; !is_one_gpu && other < device_count(); ++other) {
      if (other == device) continue;
      int is_native = 0;
      TRANSOM_CUDA(cudaDeviceGetP2PAttribute, &is_native, cudaDevP2PAttrNativeAtomicSupported,
                   device, other);
      by_identity[identity_of(other)] = is_native != 0;
    }
  });
  std::vector<bool> are_native(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) are_native[i] = by_identity[all[i]];
  return are_native;
}

}  // namespace detail::gpu

int use_nearest_device(MPI_Comm comm) {
  using namespace detail::gpu;
  const detail::Team team = detail::Registry::instance().make_team(comm, detail::timeout_in({}));
  VisibleDevices own;
  all_or_none(team, [&] { own = list_visible_devices(); });
  std::vector<std::vector<DeviceInfo>> ranks;
  for (const VisibleDevices& visible : gather_on_node(team, own)) {
    ranks.emplace_back(visible.candidates.data(), visible.candidates.data() + visible.count);
  }
  const auto device = static_cast<int>(share_out(ranks)[team.node_rank()]);
  all_or_none(team, [&] { TRANSOM_CUDA(cudaSetDevice, device); });
  return device;
}

}  // namespace transom

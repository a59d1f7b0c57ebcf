#include "cuda/transport/device_context.hpp"

#include "cuda/runtime/nearest_device.hpp"
#include "cuda/stream/kernel/launch.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/comm/collectives.hpp"

#include <algorithm>

namespace transom::detail::gpu {
namespace {

using Table = IpcEventSignals::EventTable;

/// If the application forces a route through MPI, device memory goes through MPI too.
bool may_map(const AreaContext& context) {
  const bool is_forced = std::ranges::any_of(context.team.node_ranks(),
                                             [&](int rank) { return !context.is_direct(rank); });
  return !allreduce_max(context.team, AnyRank(is_forced, context.team.rank()));
}

}  // namespace

DeviceContext::DeviceContext(const std::shared_ptr<AreaImpl>& area, CallName collective, int device,
                             const DeviceWindowAreaOptions& options)
    : ordering(options.ordering.value()),
      host(area->context(collective.text())),
      env{host.team, device},
      has_native_atomics(find_native_atomics(host.team, device)),
      pairs(host.team, may_map(host)),
      ipc_signals(env, allocate_within(area, {collective, 1, sizeof(Table), alignof(Table), {}})),
      staging(env, {blocks, host.pool, ipc_signals, streams}, options) {
  env.progress_source = &staging;
  all_or_none(env.team, [&] {
    load_kernels();
    device_.emplace();
    own_stream_ = &streams.make();
    if (ordering == Ordering::gates) staging.pool.try_gates(*own_stream_);
  });
}

void DeviceContext::connect(CallName collective, Signalling wanted) {
  allocator.release(allocator.take(1, 1));
  ipc_signals.connect(pairs);
  signals_all_by_events_ = pairs.is_complete();
  registration_.emplace(staging);
  // A spin could hold up the work of a staged request behind it, in the same hardware queue.
  if (wanted == Signalling::events || !may_all_use_words()) return;
  word_fences.prepare(*own_stream_, collective);
  signalling = Signalling::words;
}

void DeviceContext::barrier(CallName collective) {
  const AnyRank has_failed(env.errors.has_failed(), env.team.rank());
  if (!host.collectives.allreduce_max(collective, has_failed)) return;
  env.wait_until(
      PollMode::mpi, [] { return false; }, "word of why the device area has failed");
}

void DeviceContext::quiet() {
  staging.quiet(StagingEngine::Scope::all);
  // Unlike the wait for the device, this one notices if another rank has failed.
  streams.await(StreamPool::Which::all);
  device_->wait();
}

void DeviceContext::zero(const DeviceBlock& block) {
  if (block.bytes == 0) return;
  TRANSOM_CUDA(cudaMemsetAsync, to_pointer(block.piece.address), 0, block.bytes,
               own_stream_->handle());
  own_stream_->synchronize();
}

void DeviceContext::shutdown() {
  registration_.reset();
  std::optional<DeviceScope> scope;
  try {
    scope.emplace(env.device);
    if (!may_device_be_stuck()) device_->wait();
  } catch (const CudaError& error) {
    if (!env.errors.has_failed()) warn(error.what());
  }
  allocator.unmap();
  ipc_signals.disconnect();
  // A rank that may be stuck has not closed its mappings.
  const auto may_be_stuck = gather_on_node(env.team, may_device_be_stuck() ? 1 : 0);
  if (std::ranges::max(may_be_stuck) != 0) allocator.own().leak();
}

}  // namespace transom::detail::gpu

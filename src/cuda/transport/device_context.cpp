#include "cuda/transport/device_context.hpp"

#include "cuda/stream/kernel/launch.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/comm/collectives.hpp"

#include <algorithm>

namespace transom::detail::gpu {
namespace {

/// A forced route is a wish to go through MPI, for device memory too.
bool may_map(const AreaContext& context) {
  const bool is_forced = std::ranges::any_of(context.team.node_ranks(),
                                             [&](int rank) { return !context.is_direct(rank); });
  return !allreduce_max(context.team, AnyRank(is_forced, context.team.rank()));
}

std::shared_ptr<Allocation> allocate_event_tables(const std::shared_ptr<AreaImpl>& host,
                                                  CallName collective) {
  using EventTable = IpcEventSignals::EventTable;
  return allocate_within(host, {collective, 1, sizeof(EventTable), alignof(EventTable), {}});
}

}  // namespace

DeviceContext::DeviceContext(const std::shared_ptr<AreaImpl>& area, CallName collective, int device,
                             const DeviceWindowAreaOptions& options)
    : ordering(options.ordering.value()),
      host(area->context(collective.text())),
      env{host.team, device},
      slabs(host.team, may_map(host)),
      ipc_signals(env, allocate_event_tables(area, collective)),
      staging(env, {blocks, host.pool, ipc_signals, queues}, options) {
  env.progress_source = &staging;
  all_or_none(env.team, [&] {
    load_kernels();
    own_queue_ = &queues.make();
    if (ordering == Ordering::gates) staging.pool.try_gates(*own_queue_);
  });
}

void DeviceContext::connect() {
  slabs.release(slabs.take(1, 1));
  try {
    if (slabs.maps()) ipc_signals.connect();
    is_connected_ = slabs.maps();
  } catch (const CudaError& error) {  // which every rank has
    ipc_signals.disconnect();
    slabs.stop_mapping(error);
  }
  registration_.emplace(staging);
}

void DeviceContext::barrier(CallName collective) {
  if (!host.collectives.allreduce_max(collective,
                                      AnyRank(env.errors.has_failed(), env.team.rank())))
    return;
  env.wait_until(
      PollMode::mpi, [] { return false; }, "word of why the device area has failed");
}

void DeviceContext::quiet() {
  staging.quiet(StagingEngine::Scope::all);
  queues.await(
      StreamPool::Which::all);  // which, unlike the next call, notices if another rank has failed
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

void DeviceContext::zero(const DeviceBlock& block) {
  if (block.bytes == 0) return;
  TRANSOM_CUDA(cudaMemsetAsync, to_pointer(block.piece.address), 0, block.bytes,
               own_queue_->stream());
  own_queue_->await(own_queue_->record());
}

void DeviceContext::shutdown() {
  registration_.reset();
  std::optional<DeviceScope> scope;
  try {
    scope.emplace(env.device);
    if (!may_device_be_stuck()) check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  } catch (const CudaError& error) {
    if (!env.errors.has_failed()) warn(error.what());
  }
  slabs.unmap();
  ipc_signals.disconnect();
  // A rank that may be stuck has not closed its mappings.
  const auto may_be_stuck = gather_on_node(env.team, may_device_be_stuck() ? 1 : 0);
  if (std::ranges::max(may_be_stuck) != 0) slabs.own().leak();
}

}  // namespace transom::detail::gpu

#include "cuda/transport/device_context.hpp"

#include "cuda/stream/kernel/launch.hpp"
#include "mpi/area/allocate.hpp"

#include <algorithm>

namespace transom::detail::gpu {
namespace {

constexpr const char* making = "DeviceWindowArea";

/// A forced route is a wish to go through MPI, for device memory too.
bool may_map(const AreaContext& context) {
  const bool is_forced = std::ranges::any_of(context.team.node_ranks(),
                                             [&](int rank) { return !context.is_direct(rank); });
  return !context.team.allreduce_max(AnyRank(is_forced, context.team.rank()));
}

std::shared_ptr<Allocation> allocate_event_tables(const std::shared_ptr<AreaImpl>& host) {
  using EventTable = IpcEventSignals::EventTable;
  return allocate_within(host,
                         {Collective::device_area, 1, sizeof(EventTable), alignof(EventTable), {}});
}

}  // namespace

DeviceContext::DeviceContext(const std::shared_ptr<AreaImpl>& host, int device,
                             const DeviceWindowAreaOptions& options)
    : ordering(options.ordering.value()),
      context(host->context(making)),
      env{context.team, device},
      slabs(context.team, may_map(context)),
      ipc_signals(env, allocate_event_tables(host)),
      staging(env, {blocks, context.pool, ipc_signals, queues}, options) {
  env.progress_source = &staging;
  env.team.all_or_none([&] {
    load_kernels();
    own_queue_ = &queues.make();
    if (ordering == Ordering::gates) staging.pool.try_gates(*own_queue_);
  });
  route_ = make_stream_transport(*this, options);
  try {
    connect();
  } catch (const Error&) {  // which every rank has
    if (route_) route_->shutdown();
    throw;
  }
  registration_.emplace(staging);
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
}

StreamChannel& DeviceContext::channel_for(StreamContext& queue) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<StreamChannel>& channel = channels_[&queue];
  if (!channel) {
    channel = route_ ? route_->open_channel(queue) : std::make_shared<StreamChannel>(*this, queue);
  }
  return *channel;
}

void DeviceContext::drain() {
  for (const auto& [queue, channel] : channels_) channel->submit_pending_aside();
  staging.quiet(StagingEngine::Scope::all);
  queues.await(StreamPool::Which::all);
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
  staging.finish();
  if (route_) route_->shutdown();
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
  const auto may_be_stuck = env.team.gather_on_node(may_device_be_stuck() ? 1 : 0);
  if (std::ranges::max(may_be_stuck) != 0) slabs.own().leak();
}

}  // namespace transom::detail::gpu

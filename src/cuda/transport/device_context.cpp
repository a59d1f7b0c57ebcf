#include "cuda/transport/device_context.hpp"

#include "cuda/stream/kernel/launch.hpp"
#include "mpi/area/allocate.hpp"

#include <algorithm>

namespace transom::detail::gpu {
namespace {

constexpr const char* making = "DeviceWindowArea";

/// A forced route is a wish to go through MPI, for device memory too.
bool may_map(const Fabric& fabric) {
  const bool is_forced = std::ranges::any_of(fabric.team.neighbours(),
                                             [&](int rank) { return !fabric.is_direct(rank); });
  return !fabric.team.vote(Objection(is_forced, fabric.team.rank()));
}

std::shared_ptr<Allocation> allocate_boards(const std::shared_ptr<AreaState>& host) {
  using Board = Handover::Board;
  return allocate_within(host, {Collective::device_area, 1, sizeof(Board), alignof(Board), {}});
}

}  // namespace

Works::Works(const std::shared_ptr<AreaState>& host, int device,
             const DeviceWindowAreaOptions& options)
    : ordering(options.ordering.value()),
      fabric(host->fabric(making)),
      site{fabric.team, device},
      slabs(fabric.team, may_map(fabric)),
      handover(site, allocate_boards(host)),
      courier(site, {blocks, fabric.pool, handover, queues}, options) {
  site.service = &courier;
  site.team.together([&] {
    load_kernels();
    own_queue_ = &queues.make();
    if (ordering == Ordering::gates) courier.depot.try_gates(*own_queue_);
  });
  route_ = make_stream_route(*this, options);
  try {
    connect();
  } catch (const Error&) {  // which every rank has
    if (route_) route_->dismantle();
    throw;
  }
  enrolment_.emplace(courier);
}

void Works::connect() {
  slabs.release(slabs.take(1, 1));
  try {
    if (slabs.maps()) handover.connect();
    is_connected_ = slabs.maps();
  } catch (const CudaError& error) {  // which every rank has
    handover.disconnect();
    slabs.stop_mapping(error);
  }
}

StreamChannel& Works::channel_for(Queue& queue) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<StreamChannel>& channel = channels_[&queue];
  if (!channel) {
    channel = route_ ? route_->open_channel(queue) : std::make_shared<StreamChannel>(*this, queue);
  }
  return *channel;
}

void Works::drain() {
  for (const auto& [queue, channel] : channels_) channel->push_aside();
  courier.settle(Courier::Scope::all);
  queues.await(Queues::Which::all);
}

void Works::settle() {
  courier.settle(Courier::Scope::all);
  queues.await(
      Queues::Which::all);  // which, unlike the next call, notices if another rank has failed
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

void Works::zero(const Block& block) {
  if (block.bytes == 0) return;
  TRANSOM_CUDA(cudaMemsetAsync, to_pointer(block.piece.address), 0, block.bytes,
               own_queue_->stream());
  own_queue_->await(own_queue_->mark());
}

void Works::dismantle() {
  courier.finish();
  if (route_) route_->dismantle();
  enrolment_.reset();
  std::optional<DeviceScope> scope;
  try {
    scope.emplace(site.device);
    if (!may_device_be_stuck()) check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  } catch (const CudaError& error) {
    if (!site.health.has_failed()) warn(error.what());
  }
  slabs.unmap();
  handover.disconnect();
  // A rank that may be stuck has not closed its mappings.
  const auto may_be_stuck = site.team.gather_on_node(may_device_be_stuck() ? 1 : 0);
  if (std::ranges::max(may_be_stuck) != 0) slabs.own().leak();
}

}  // namespace transom::detail::gpu

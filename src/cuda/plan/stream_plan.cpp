#include "cuda/plan/stream_plan.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/stream/kernel/launch.hpp"
#include "mpi/comm/collectives.hpp"

#include <algorithm>

namespace transom::detail::plan {

StreamPlan::StreamPlan(const gpu::StreamEngineImpl& model, Pattern pattern,
                       const HaloOptions& options, std::size_t inboxes)
    : PlanImpl(model.host(), std::move(pattern), options, MemorySpace::device),
      inboxes_(inboxes),
      cell_capacity_(reserved_),
      engine_(model.clone()),
      buffers_(area_, *engine_.area(), pattern_.kind.noun, buffer_bytes()),
      mover_(engine_, pattern_, peers_) {
  all_or_none(team(), [this] { engine_.add_branch(); });
  set_up_words();
}

void StreamPlan::set_up_words() {
  word_memory_ = engine_.area()->allocate(area_, {calls::device_allocate,
                                                  gpu::RoundWords::bytes(peers_.size()),
                                                  1,
                                                  alignof(gpu::Rounds),
                                                  {.name = pattern_.kind.noun}});
  const gpu::DeviceBlock& block = *word_memory_->block;
  const bool is_direct = std::ranges::all_of(peers_, [&](const Peer& peer) {
    return block.base_on(team(), peer.rank) && buffers_.is_always_mapped(peer.rank);
  });
  const AnyRank stages =
      allreduce_max(team(), AnyRank(!is_direct || !context().spins.may_spin(), area_->rank));
  if (stages) staging_rank_ = stages.rank();

  // A rank's cells for itself need no signal, as they are in the same stream.
  std::vector<std::size_t> slots;
  std::size_t next = 0;
  for (const Peer& peer : peers_) slots.push_back(peer.rank != area_->rank ? next++ : 0);
  slots = exchange_with_peers(team(), peers_, slots);
  std::vector<gpu::RoundWords::Neighbour> others;
  for (std::size_t i = 0; i < peers_.size() && !stages; ++i) {
    if (peers_[i].rank != area_->rank) others.push_back({peers_[i].rank, slots[i]});
  }
  all_or_none(team(), [&] {
    engine_.enqueue(run_name(), {}, [&](gpu::StreamContext& stream) {
      words_.emplace(team(), stream, block, others);
    });
  });
}

bool StreamPlan::is_by_words() const {
  return is_captured_ || (context().signalling == Signalling::words && !staging_rank_);
}

void StreamPlan::check_access() {
  neighbours_.require_access();
  mover_.locate(fields_);
  const bool is_capturing = engine_.is_capturing(run_name());
  if (is_started_ && is_capturing != is_captured_) {
    throw InvalidState(
        concat("a ", pattern_.kind.noun, " cannot finish ", is_capturing ? "in" : "outside",
               " a CUDA graph, as it was started ", is_capturing ? "outside" : "in one",
               ". Capture both calls or neither, or build a new ", pattern_.kind.noun));
  }
  if (is_capturing) check_capturable();
  is_captured_ = is_capturing;
}

void StreamPlan::check_capturable() const {
  if (staging_rank_) {
    gpu::refuse_capture(run_name(), concat("rank ", *staging_rank_, " stages cells through MPI. ",
                                           "Call it between the graph's launches"));
  }
  if (mover_.has_pageable_field())
    gpu::refuse_capture(run_name(), "a field is in pageable memory. Use device or pinned memory");
}

void StreamPlan::send(Finish finish) {
  is_started_ = true;
  has_been_captured_ = has_been_captured_ || is_captured_;
  has_grown_ = row_bytes() > cell_capacity_ && !peers_.empty();
  if (has_grown_) grow();
  if (finish == Finish::later && !peers_.empty()) engine_.fork(run_name());
  try {
    pack();
    send_messages();
  } catch (...) {
    engine_.abandon_branch();
    throw;
  }
}

void StreamPlan::pack() {
  enqueue(outward, [this](gpu::StreamContext& stream) {
    gpu::PackCells kernel{};
    kernel.neighbours = neighbours_to_signal();
    kernel.routes = buffers_.base_on(area_->rank).value() + routes_offset();
    mover_.pack(stream, fields_, kernel);
    signal_direct_neighbours();
  });
}

void StreamPlan::receive() {
  is_started_ = false;
  engine_.join(run_name());
  receive_messages();
  enqueue(inward, [this](gpu::StreamContext& stream) {
    gpu::UnpackCells kernel{};
    kernel.neighbours = neighbours_to_signal();
    kernel.box = address_of(inbox(0).data());
    kernel.to_odd_box = (inboxes_ - 1) * box_bytes(rows_in(inward));
    if (kernel.neighbours.count != 0) {
      context().streams.follow_branches(stream);
      gpu::launch(gpu::WaitForNeighbours{kernel.neighbours, context().env.watch}, 1,
                  words().threads(), stream.handle());
    }
    mover_.unpack(stream, fields_, kernel);
  });
  if (has_grown_) buffers_.release_previous();
}

gpu::Neighbours StreamPlan::neighbours_to_signal() const {
  const Signature& fields = fields_.header().signature;
  gpu::Neighbours all = words().neighbours(std::uint64_t{fields.hash} << 32U ^
                                           fields.cell_bytes << 8U ^ fields.reduction);
  if (!is_by_words()) all.count = 0;
  return all;
}

void StreamPlan::enqueue(Direction direction,
                         const std::function<void(gpu::StreamContext&)>& kernels) {
  if (peers_.empty()) return;
  BufferRefs refs;
  for (const Field& field : fields_.of(fields_.role(direction)))
    engine_.keep(refs, field.view.ptr.buffer, is_captured_);
  if (is_captured_) {
    buffers_.add_to_graph(refs);
    refs.add(&mover_.memory());
    refs.add(word_memory_.get());
  }
  engine_.enqueue(run_name(), std::move(refs), kernels);
}

/// Once the stream has passed the earlier runs, the neighbours' writes in them have arrived. A
/// graph cannot wait for that, but keeps the outgrown buffer instead.
void StreamPlan::grow() {
  if (cell_capacity_ != 0 && !is_captured_)
    engine_.enqueue(run_name(), {}, &gpu::StreamContext::synchronize);
  cell_capacity_ = row_bytes();
  const gpu::DeviceScope scope(engine_.area()->device());
  buffers_.grow(buffer_bytes());
  set_routes([this](std::size_t peer) { return first_route(peer); });
}

void StreamPlan::set_routes(const std::function<gpu::MessageRoute(std::size_t)>& route_of) {
  std::vector<gpu::MessageRoute> routes(peers_.size());
  for (std::size_t i = 0; i < routes.size(); ++i) routes[i] = route_of(i);
  engine_.enqueue(run_name(), {}, [&](gpu::StreamContext& stream) {
    stream.copy_aside(buffers_.base_on(area_->rank).value() + routes_offset(),
                      address_of(routes.data()), std::span(routes).size_bytes(), destination);
  });
}

gpu::MessageRoute StreamPlan::route_to_outbox(std::size_t peer) const {
  return {address_of(outbox().data()), 0, {peers_[peer].first[root], peers_[peer].first[leaf]}};
}

gpu::MessageRoute StreamPlan::route_to_inboxes(std::uintptr_t base, std::size_t rows,
                                               const std::array<std::size_t, 2>& first) const {
  return {base, (inboxes_ - 1) * box_bytes(rows), {first[leaf], first[root]}};
}

void StreamPlan::listen() {
  header_ = fields_.header();
  header_.signature.is_captured = is_captured_;
  neighbours_.listen(header_, sizes_);
}

void StreamPlan::send_headers() {
  std::ranges::fill(sizes_, MessageSizes{});
  listen();
  neighbours_.send();
}

void StreamPlan::receive_on_host() {
  neighbours_.receive([this] { context().env.errors.check(); });
}

std::size_t StreamPlan::rows_in(Direction direction) const noexcept {
  const std::array cells{total_cells(peers_, root), total_cells(peers_, leaf)};
  if (pattern_.kind.is_halo) return std::ranges::max(cells);
  return cells[direction == outward ? root : leaf];
}

View<std::byte> StreamPlan::inbox_on(int rank, std::size_t rows, std::size_t which) const {
  return buffers_.on(rank, which * box_bytes(rows), rows * cell_capacity_);
}

View<std::byte> StreamPlan::inbox(std::size_t which) const {
  return inbox_on(area_->rank, rows_in(inward), which);
}

View<std::byte> StreamPlan::outbox() const {
  return buffers_.on(area_->rank, inboxes_ * box_bytes(rows_in(inward)),
                     rows_in(outward) * cell_capacity_);
}

View<std::byte> StreamPlan::part_of(const View<std::byte>& box, const Peer& peer,
                                    Direction direction) const {
  const Role role = fields_.role(direction);
  return box.slice(peer.first[role] * row_bytes(), peer.cells[role] * row_bytes());
}

std::size_t StreamPlan::box_bytes(std::size_t rows) const noexcept {
  return align_up(rows * cell_capacity_, cache_line);
}

std::size_t StreamPlan::routes_offset() const noexcept {
  return inboxes_ * box_bytes(rows_in(inward)) + box_bytes(rows_in(outward));
}

std::size_t StreamPlan::buffer_bytes() const noexcept {
  return routes_offset() + peers_.size() * sizeof(gpu::MessageRoute);
}

}  // namespace transom::detail::plan

#include "cuda/copier.hpp"

#include "core/arithmetic.hpp"
#include "core/copy.hpp"
#include "cuda/kernel/launch.hpp"

#include <algorithm>
#include <bit>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t largest_bounce = 4 * mib;

bool is_pageable(Residence residence) { return residence >= Residence::pageable; }

}  // namespace

std::byte* Copier::Scratch::reserve(std::size_t bytes) {
  if (bytes > bytes_) {
    const std::size_t larger = std::bit_ceil(std::max(bytes, 64 * kib));
    blocks_.push_back(allocate_pinned(larger));
    bytes_ = larger;
  }
  return blocks_.back().get();
}

Copier::~Copier() {
  if (has_given_up_on_device()) static_cast<void>(new std::list(std::move(errands_)));
}

void Copier::copy(const CopyPlan& plan, const Residences& ends, cudaStream_t stream) {
  if (plan.bytes() == 0) return;
  if (ends[destination] != Residence::device && ends[source] != Residence::device) {
    return by_host(plan, ends[source], stream);
  }
  const auto bounce = [&](const CopyPlan& piece) {
    const std::byte* const scratch = data_.reserve(piece.bytes());
    const CopyPlan in = piece.with_packed(destination, scratch);
    const CopyPlan out = piece.with_packed(source, scratch);
    is_pageable(ends[source]) ? by_host(in, ends[source], stream) : by_device(in, stream);
    is_pageable(ends[destination]) ? by_host(out, Residence::pinned, stream)
                                   : by_device(out, stream);
  };
  if (is_pageable(ends[destination]) || is_pageable(ends[source])) {
    return plan.for_each_piece(largest_bounce, bounce);
  }
  may_overlap(plan) ? bounce(plan) : by_device(plan, stream);
}

void Copier::by_host(const CopyPlan& plan, Residence from, cudaStream_t stream) {
  if (errands_.empty() || !errands_.front().is_done) {
    errands_.emplace_back(health_, plan);
  } else {
    errands_.splice(errands_.end(), errands_, errands_.begin());
  }
  Errand& errand = errands_.back();
  errand.is_done = false;
  errand.plan = plan;
  if (from == Residence::transient) {
    errand.kept_source.resize(plan.bytes());
    detail::copy(plan.with_packed(destination, errand.kept_source.data()));
    errand.plan = plan.with_packed(source, errand.kept_source.data());
  }

  const auto run = [](void* given) noexcept {
    Errand& own = *static_cast<Errand*>(given);
    try {
      // After a failure nobody waits for it, and its memory may be gone.
      if (!own.health->has_failed()) detail::copy(own.plan);
    } catch (const std::exception& error) {
      own.health->fail_here(error.what());
    }
    own.is_done = true;
  };
  TRANSOM_CUDA(cudaLaunchHostFunc, stream, run, &errand);
}

void Copier::by_device(const CopyPlan& plan, cudaStream_t stream) {
  if (plan.axes().empty()) {
    TRANSOM_CUDA(cudaMemcpyAsync, to_pointer(plan.start(destination).address()),
                 to_pointer(plan.start(source).address()), plan.run(), cudaMemcpyDefault, stream);
  } else {
    launch_copy(plan,
                {reachable_list(plan, destination, stream), reachable_list(plan, source, stream)},
                stream);
  }
}

const std::byte* Copier::reachable_list(const CopyPlan& plan, End end, cudaStream_t stream) {
  const IndexList& list = plan.start(end).indices;
  if (!list) return nullptr;
  std::size_t count = 1;
  for (const CopyPlan::Axis& axis : plan.axes())
    count += (axis.extent - 1) * axis.step[end].indices;
  const std::uintptr_t first = address_of(list.data);
  const std::size_t bytes = count * list.width;
  if (!is_pageable(examine({first, first + bytes}).residence)) return list.data;

  std::byte* const scratch = lists_[end].reserve(bytes);
  by_host({address_of(scratch), first, bytes, 1}, Residence::pageable, stream);
  return scratch;
}

}  // namespace transom::detail::gpu

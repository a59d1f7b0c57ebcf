#include "mpi/plan/host_plan.hpp"

#include <transom/dma/redistribution.hpp>

namespace transom {

Redistribution::Redistribution(const Engine& engine, const detail::BoxPair& boxes)
    : state_(std::make_unique<detail::plan::HostPlan>(engine, boxes, HaloOptions{})) {}

Redistribution::Redistribution(Redistribution&& other) noexcept = default;
Redistribution& Redistribution::operator=(Redistribution&& other) noexcept = default;
Redistribution::~Redistribution() = default;

void Redistribution::start_typed(const detail::TypedView& to, const detail::TypedView& from) {
  state().start(to, from, detail::PlanImpl::Finish::later);
}

void Redistribution::run_typed(const detail::TypedView& to, const detail::TypedView& from) {
  state().start(to, from, detail::PlanImpl::Finish::at_once);
  finish();
}

void Redistribution::finish() { state().finish(); }

detail::PlanImpl& Redistribution::state() const {
  if (!state_) detail::throw_empty("redistribution");
  return *state_;
}

}  // namespace transom

#include "mpi/plan/host_plan.hpp"

#include <transom/dma/halo.hpp>

namespace transom {

using detail::plan::HostPlan;
using Finish = detail::PlanImpl::Finish;

Halo::Halo(const Engine& engine, const Grids& grids, const HaloOptions& options)
    : state_(std::make_unique<HostPlan>(engine, detail::Access::inside(grids), options)) {}

Halo::Halo(const Engine& engine, const Mesh& mesh, const HaloOptions& options)
    : state_(std::make_unique<HostPlan>(engine, mesh, options)) {}

Halo::Halo(Halo&& other) noexcept = default;
Halo& Halo::operator=(Halo&& other) noexcept = default;
Halo::~Halo() = default;

void Halo::exchange(std::span<const HaloField> fields) {
  state().start(fields, std::nullopt, Finish::at_once);
  finish();
}

void Halo::start(std::span<const HaloField> fields) {
  state().start(fields, std::nullopt, Finish::later);
}

void Halo::reduce(Op op, std::span<const HaloField> fields) {
  state().start(fields, op, Finish::at_once);
  finish();
}

void Halo::start_reduce(Op op, std::span<const HaloField> fields) {
  state().start(fields, op, Finish::later);
}

void Halo::finish() { state().finish(); }

std::vector<int> Halo::neighbours() const { return state().neighbours(); }

std::size_t Halo::cell_bytes() const { return state().cell_bytes(); }

detail::PlanImpl& Halo::state() const {
  if (!state_) detail::throw_empty("halo");
  return *state_;
}

}  // namespace transom

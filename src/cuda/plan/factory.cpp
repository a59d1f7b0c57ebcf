#include "cuda/plan/stream_plan.hpp"

#include <transom/dma/halo.hpp>
#include <transom/dma/redistribution.hpp>
#include <transom/dma/stream_engine.hpp>

namespace transom {
namespace detail::plan {
namespace {

template <class Layout>
std::unique_ptr<PlanImpl> build(const StreamEngine& engine, const HaloOptions& options,
                                const Layout& layout) {
  const gpu::StreamEngineImpl& model = Access::inside(engine);
  model.area()->require_open("a plan");
  gpu::StreamTransport* const transport = model.area()->transport();
  Pattern pattern = make_pattern(*model.host(), layout, MemorySpace::device);
  if (transport == nullptr) return make_signalled_plan(model, std::move(pattern), options);
  return make_message_plan(model, std::move(pattern), options, *transport);
}

}  // namespace
}  // namespace detail::plan

Halo::Halo(const StreamEngine& engine, const Grids& grids, const HaloOptions& options)
    : state_(detail::plan::build(engine, options, detail::Access::inside(grids))) {}

Halo::Halo(const StreamEngine& engine, const Mesh& mesh, const HaloOptions& options)
    : state_(detail::plan::build(engine, options, mesh)) {}

Redistribution::Redistribution(const StreamEngine& engine, const detail::BoxPair& boxes)
    : state_(detail::plan::build(engine, {}, boxes)) {}

}  // namespace transom

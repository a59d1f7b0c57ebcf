#include "mpi/comm/collectives.hpp"
#include "mpi/engine/engine_impl.hpp"
#include "mpi/plan/halo_impl.hpp"
#include "mpi/plan/packing.hpp"

#include <transom/dma/engine.hpp>
#include <transom/dma/halo.hpp>

namespace transom {
namespace detail::halo {
namespace {

class HostHalo final : public HaloImpl {
 public:
  /// `layout` is a GridDescriptor or a Mesh.
  HostHalo(const std::shared_ptr<AreaImpl>& area, const auto& layout, const HaloOptions& options)
      : HaloImpl(area, plan(*area, MemorySpace::host, layout), options, MemorySpace::host) {
    all_or_none(area_->context("a halo").team, [&] { neighbours_.reserve({reserved_}); });
  }

 private:
  void check_access() override {
    for (const Field& field : fields_.all()) {
      if (is_on_device(field.view.ptr)) require_on_host("a halo exchange", "field", field.view.ptr);
    }
    neighbours_.require_access();
  }

  void send() override {
    neighbours_.listen(fields_.header(), {fields_.row_bytes()});
    transfer(graph_, outward, fields_, neighbours_.messages(outward));
    neighbours_.send();
  }

  void receive() override {
    neighbours_.receive();
    transfer(graph_, inward, fields_, neighbours_.messages(inward));
    wrap(graph_, fields_);
  }
};

}  // namespace
}  // namespace detail::halo

using detail::Access;
using detail::halo::HostHalo;

Halo::Halo(const Engine& engine, const detail::GridDescriptor& grid, const HaloOptions& options)
    : state_(std::make_unique<HostHalo>(Access::inside(engine).area(), grid, options)) {}

Halo::Halo(const Engine& engine, const Mesh& mesh, const HaloOptions& options)
    : state_(std::make_unique<HostHalo>(Access::inside(engine).area(), mesh, options)) {}

Halo::Halo(Halo&& other) noexcept = default;
Halo& Halo::operator=(Halo&& other) noexcept = default;
Halo::~Halo() = default;

void Halo::start(std::span<const HaloField> fields) { state().start(fields); }

void Halo::finish() { state().finish(); }

std::size_t Halo::cell_bytes() const { return state().cell_bytes(); }

detail::HaloImpl& Halo::state() const {
  if (!state_) detail::throw_empty("halo");
  return *state_;
}

}  // namespace transom

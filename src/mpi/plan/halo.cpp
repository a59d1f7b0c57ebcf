#include "mpi/engine/engine_impl.hpp"
#include "mpi/plan/halo_impl.hpp"
#include "mpi/plan/packing.hpp"

#include <transom/dma/engine.hpp>
#include <transom/dma/halo.hpp>

namespace transom {
namespace detail::halo {
namespace {

class HostHalo final : public HaloState {
 public:
  HostHalo(std::shared_ptr<AreaState> area, Schedule schedule, const HaloOptions& options)
      : HaloState(std::move(area), std::move(schedule), options, Carrier::host) {
    area_->fabric("a halo").team.together([&] { neighbours_.reserve({reserved_}); });
  }

 private:
  void check_access() override {
    for (const Field& field : fields_.all()) {
      if (is_on_device(field.region.place)) {
        require_on_host("a halo exchange", "field", field.region.place);
      }
    }
    neighbours_.require_access();
  }

  void send() override {
    neighbours_.listen(fields_.header(), {fields_.row_bytes()});
    transfer(schedule_, outward, fields_, neighbours_.messages(outward));
    neighbours_.send();
  }

  void receive() override {
    neighbours_.receive();
    transfer(schedule_, inward, fields_, neighbours_.messages(inward));
    wrap(schedule_, fields_);
  }
};

template <class Layout>
std::unique_ptr<HaloState> build(const Engine& engine, const HaloOptions& options,
                                 const Layout& layout) {
  const std::shared_ptr<AreaState>& area = Access::inside(engine).area();
  return std::make_unique<HostHalo>(area, plan(*area, Carrier::host, layout), options);
}

}  // namespace
}  // namespace detail::halo

Halo::Halo(const Engine& engine, const detail::Decomposition& grid, const HaloOptions& options)
    : state_(detail::halo::build(engine, options, grid)) {}

Halo::Halo(const Engine& engine, const Mesh& mesh, const HaloOptions& options)
    : state_(detail::halo::build(engine, options, mesh)) {}

Halo::Halo(Halo&& other) noexcept = default;
Halo& Halo::operator=(Halo&& other) noexcept = default;
Halo::~Halo() = default;

void Halo::start(std::span<const HaloField> fields) { state().start(fields); }

void Halo::finish() { state().finish(); }

std::size_t Halo::cell_bytes() const { return state().cell_bytes(); }

detail::HaloState& Halo::state() const {
  if (!state_) detail::throw_empty("halo");
  return *state_;
}

}  // namespace transom

#include "mpi/engine_state.hpp"
#include "mpi/halo/halo_state.hpp"
#include "mpi/halo/packing.hpp"

#include <transom/dma/engine.hpp>
#include <transom/dma/halo.hpp>

namespace transom {
namespace detail::halo {
namespace {

class HostHalo final : public HaloState {
 public:
  HostHalo(std::shared_ptr<AreaState> area, Schedule schedule, const HaloOptions& options)
      : HaloState(std::move(area), std::move(schedule), options, Carrier::host) {}

 private:
  void check_access() override {
    for (const Field& field : fields_.all()) {
      if (is_on_device(field.region.place)) {
        require_on_host("a halo exchange", "field", field.region.place);
      }
    }
  }

  void send() override {
    neighbours_.listen(fields_.signature(), fields_.whole().bytes);
    move_first_round(outward);
    neighbours_.send(Neighbours::all);
  }

  void receive() override {
    neighbours_.receive(Neighbours::all);
    move_first_round(inward);
    for (std::size_t round = 1; round < fields_.rounds(room_); ++round) {
      const Slice slice = fields_.slice(round, room_);
      move(outward, slice, Neighbours::by_mailbox);
      neighbours_.send(Neighbours::by_mailbox);
      neighbours_.receive(Neighbours::by_mailbox);
      move(inward, slice, Neighbours::by_mailbox);
    }
    wrap(schedule_, fields_);
  }

  void move_first_round(Way way) {
    if (fields_.whole().bytes <= room_) return move(way, fields_.whole(), Neighbours::all);
    move(way, fields_.whole(), Neighbours::by_cable);
    move(way, fields_.slice(0, room_), Neighbours::by_mailbox);
  }

  void move(Way way, const Slice& slice, Neighbours::Which which) {
    transfer(schedule_, way, fields_, slice, neighbours_.messages(way, which));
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

std::size_t Halo::cell_bytes() const { return state().room(); }

detail::HaloState& Halo::state() const {
  if (!state_) detail::throw_empty("halo");
  return *state_;
}

}  // namespace transom

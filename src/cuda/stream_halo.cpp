// A halo on a stream. One kernel for each field gathers the cells of all neighbours into an outbox,
// each neighbour's part travels in one piece, and one kernel for each field scatters the inbox.
#include "core/arithmetic.hpp"
#include "cuda/stream_engine_state.hpp"
#include "mpi/halo/halo_state.hpp"
#include "mpi/halo/moves.hpp"

#include <transom/dma/halo.hpp>
#include <transom/dma/stream_engine.hpp>

#include <functional>

namespace transom {
namespace detail::halo {
namespace {

/// Whether a cell's number times one stride says where it is.
bool is_evenly_spaced(const Schedule& schedule, const Field& field) {
  for (std::size_t i = 0; i < schedule.shape.size(); ++i) {
    const std::size_t at = schedule.position(i);
    const bool is_slowest = at == most_grid_axes - schedule.shape.size();
    const std::ptrdiff_t all_of_it =
        field.strides[at] * static_cast<std::ptrdiff_t>(schedule.shape[i]);
    if (!is_slowest && field.strides[at - 1] != all_of_it) return false;
  }
  return true;
}

/// A message holds cell after cell, each with all its fields.
class StreamHalo : public HaloState {
 protected:
  StreamHalo(const gpu::StreamEngineState& model, Schedule schedule, const HaloOptions& options,
             std::size_t inboxes)
      : HaloState(model.host(), std::move(schedule), options, Carrier::device),
        engine_(model, gpu::StreamEngineState::Companion{}),
        outbox_(allocate<std::byte>(schedule_.cells(outward) * room_)),
        inbox_(allocate<std::byte>(inboxes * schedule_.cells(inward) * room_)),
        device_lists_(allocate<std::uint64_t>(schedule_.cells(outward) + schedule_.cells(inward))) {
    residences_.reserve(Fields::usually_enough);
    area_->fabric("a halo").team.together([&] {
      for (const Way way : {outward, inward}) {
        lists_[way] = schedule_.list(way);
        put(device_list(way), view(lists_[way]), nullptr);
      }
      engine_.flush();  // a failure would skip those, but not the kernels that follow the lists
    });
  }

  /// A round. The first begins to move what is in the outbox, and the second returns where the
  /// stream will find the neighbours' cells.
  virtual void ship(std::size_t cell_bytes) = 0;
  [[nodiscard]] virtual View<std::byte> collect(std::size_t cell_bytes) = 0;

  void greet_neighbours() {
    neighbours_.listen(fields_.header(), 0);
    neighbours_.send();
  }

  [[nodiscard]] static View<std::byte> part_of(const View<std::byte>& box, const Link& link,
                                               Way way, std::size_t cell_bytes) {
    return box.slice(link.first[way] * cell_bytes, link.cells[way] * cell_bytes);
  }

  template <class T>
  void put(const View<T>& to, const View<T>& from, const Signal* signal) {
    engine_.copy(exchanging, Verb::put, Access::region(to), Access::region(from), signal);
  }

  static constexpr const char* exchanging = "a halo exchange";

  std::array<std::vector<std::uint64_t>, 2> lists_;  // which outlive the engine's copies
  gpu::StreamEngineState engine_;
  SharedBuffer<std::byte> outbox_;
  SharedBuffer<std::byte> inbox_;

 private:
  template <class T>
  [[nodiscard]] SharedBuffer<T> allocate(std::size_t count) {
    return Access::make<SharedBuffer<T>>(engine_.area()->allocate(
        area_, {Collective::device_allocate, count, sizeof(T), alignof(T), {.name = "halo"}}));
  }

  void check_access() override {
    neighbours_.require_access(0);
    residences_.clear();
    for (const Field& field : fields_.all()) {
      residences_.push_back(engine_.locate(exchanging, field.region));
    }
  }

  void send() override { send(fields_.slice(0, room_)); }

  void receive() override {
    for (std::size_t round = 0; round < fields_.rounds(room_); ++round) {
      const Slice slice = fields_.slice(round, room_);
      if (round > 0) send(slice);
      move(inward, slice, collect(slice.bytes));
    }
  }

  void send(const Slice& slice) {
    move(outward, slice, outbox_.view());
    ship(slice.bytes);
  }

  [[nodiscard]] View<std::uint64_t> device_list(Way way) {
    return device_lists_.view().slice(way == inward ? schedule_.cells(outward) : 0,
                                      schedule_.cells(way));
  }

  void move(Way way, const Slice& slice, const View<std::byte>& box) {
    if (lists_[way].empty()) return;
    const auto enqueue = [&](gpu::Queue& queue) {
      fields_.for_each_strip(slice, [&](const Strip& strip) {
        move(queue, way, strip, address_of(box.data()) + strip.offset, slice.bytes);
      });
    };
    Pins pins;
    for (const Field& field : fields_.all()) {
      if (!is_on_device(field.region.place)) pins.add(field.region.place.owner);
    }
    engine_.enqueue(exchanging, std::move(pins), std::cref(enqueue));
  }

  void move(gpu::Queue& queue, Way way, const Strip& strip, std::uintptr_t messages,
            std::size_t pitch) {
    const gpu::Residence residence =
        residences_[static_cast<std::size_t>(&strip.field - fields_.all().data())];
    const gpu::Residences where = ends(way, residence, gpu::Residence::device);
    if (is_evenly_spaced(schedule_, strip.field)) {
      const bool is_for_host = residence == gpu::Residence::pageable;
      const std::uint64_t* list = is_for_host ? lists_[way].data() : device_list(way).data();
      return queue.copy(plan_list(way, strip, {list, lists_[way].size()}, messages, pitch), where);
    }
    for (const Block& block : schedule_.blocks[way]) {
      const std::size_t first = schedule_.links[block.link].first[way] + block.first;
      const Lattice packed = packed_at(messages + first * pitch, block.extent, pitch);
      queue.copy(plan_box(ends(way, Lattice{strip.at(block.start), strip.field.strides}, packed),
                          block.extent, strip.bytes),
                 where);
    }
  }

  SharedBuffer<std::uint64_t> device_lists_;
  std::vector<gpu::Residence> residences_;
};

/// By one signalled put to each neighbour.
class SignalledHalo final : public StreamHalo {
 public:
  SignalledHalo(const gpu::StreamEngineState& model, Schedule schedule, const HaloOptions& options)
      : StreamHalo(model, std::move(schedule), options, 2) {
    const Team& team = area_->fabric("a halo").team;
    const auto signals = Access::make<Signals>(
        engine_.area()->signals(area_, team.vote(Spread(schedule_.links.size())).most()));
    std::vector<Address> own;
    for (const Link& link : schedule_.links) own.push_back({link.first[inward], own.size()});
    const std::vector<Address> theirs = swap_over(team, schedule_.links, own);
    for (std::size_t i = 0; i < own.size(); ++i) {
      peers_.push_back({theirs[i].first_cell, signals[theirs[i].signal], signals[i]});
    }
  }

 private:
  /// Where a neighbour's messages arrive.
  struct Address {
    std::size_t first_cell;
    std::size_t signal;
  };

  struct Peer {
    std::size_t first_cell;
    Signal theirs;
    Signal own;
  };

  void ship(std::size_t cell_bytes) override {
    ++rounds_;
    greet_neighbours();
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      const Link& link = schedule_.links[i];
      const View<std::byte> cells = part_of(outbox_.view(), link, outward, cell_bytes);
      put(half_of(inbox_.on(link.rank)).slice(peers_[i].first_cell * cell_bytes, cells.size()),
          cells, &peers_[i].theirs);
    }
  }

  View<std::byte> collect(std::size_t /*cell_bytes*/) override {
    neighbours_.receive();
    for (const Peer& peer : peers_) engine_.wait(peer.own, rounds_);
    return half_of(inbox_.view());
  }

  /// As on the host, a rank's stream can be only one round ahead of a neighbour's.
  [[nodiscard]] View<std::byte> half_of(const View<std::byte>& inbox) const {
    return inbox.slice(rounds_ % 2 * inbox.size() / 2, inbox.size() / 2);
  }

  std::vector<Peer> peers_;
  std::uint64_t rounds_ = 0;
};

/// By one exchange of a stream route's messages. It is all in `finish`, as a stream does nothing
/// else during one, and as the greeting shows only then that the neighbours' next is the same.
class RoutedHalo final : public StreamHalo {
 public:
  RoutedHalo(const gpu::StreamEngineState& model, Schedule schedule, const HaloOptions& options,
             gpu::StreamRoute& route)
      : StreamHalo(model, std::move(schedule), options, 1), route_(route) {
    messages_.sends.reserve(schedule_.links.size());
    messages_.receives.reserve(schedule_.links.size());
  }

 private:
  void ship(std::size_t cell_bytes) override {
    messages_.clear();
    for (const Link& link : schedule_.links) {
      if (link.rank == area_->rank) {
        put(part_of(inbox_.view(), link, inward, cell_bytes),
            part_of(outbox_.view(), link, outward, cell_bytes), nullptr);
        continue;
      }
      for (const Way way : {outward, inward}) {
        const auto cells =
            part_of((way == outward ? outbox_ : inbox_).view(), link, way, cell_bytes);
        if (cells.size() == 0) continue;
        (way == outward ? messages_.sends : messages_.receives)
            .push_back({link.rank, {cells.data(), cells.size()}});
      }
    }
  }

  View<std::byte> collect(std::size_t /*cell_bytes*/) override {
    route_.take_turn(exchanging, [this] {
      meet_neighbours();
      engine_.enqueue(exchanging, {},
                      [this](gpu::Queue& queue) { route_.exchange(queue, messages_); });
    });
    return inbox_.view();
  }

  /// Those that have had the greeting count on the exchange, and only a failure frees their
  /// streams.
  void meet_neighbours() {
    try {
      greet_neighbours();
      neighbours_.receive();
    } catch (const std::exception& error) {
      gpu::Site& site = engine_.area()->works(exchanging).site;
      site.health.fail_here(error.what());
      site.team.drive();
      throw;
    }
  }

  gpu::StreamRoute& route_;
  gpu::StreamRoute::Messages messages_;
};

template <class Layout>
std::unique_ptr<HaloState> build(const StreamEngine& engine, const HaloOptions& options,
                                 const Layout& layout) {
  const gpu::StreamEngineState& model = Access::inside(engine);
  gpu::StreamRoute* const route = model.area()->works("a halo").route();
  Schedule schedule = plan(*model.host(), Carrier::device, layout);
  if (route == nullptr) return std::make_unique<SignalledHalo>(model, std::move(schedule), options);
  return std::make_unique<RoutedHalo>(model, std::move(schedule), options, *route);
}

}  // namespace
}  // namespace detail::halo

Halo::Halo(const StreamEngine& engine, const detail::Decomposition& grid,
           const HaloOptions& options)
    : state_(detail::halo::build(engine, options, grid)) {}

Halo::Halo(const StreamEngine& engine, const Mesh& mesh, const HaloOptions& options)
    : state_(detail::halo::build(engine, options, mesh)) {}

}  // namespace transom

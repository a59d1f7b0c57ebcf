// A halo on a stream. One kernel for each field gathers the cells of all neighbours into an outbox,
// each neighbour's part travels in one piece, and one kernel for each field scatters the inbox.
#include "core/util/arithmetic.hpp"
#include "cuda/engine/stream_engine_impl.hpp"
#include "cuda/plan/halo_buffers.hpp"
#include "mpi/plan/copy_plans.hpp"
#include "mpi/plan/halo_impl.hpp"

#include <transom/dma/halo.hpp>
#include <transom/dma/stream_engine.hpp>

#include <cstring>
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

/// A message holds cell after cell, each with all its fields. The device's buffer holds the inboxes
/// and then the outbox, and is replaced when an exchange is wider than any before.
class StreamHalo : public HaloState {
 protected:
  StreamHalo(const gpu::StreamEngineState& model, Schedule schedule, const HaloOptions& options,
             std::size_t inboxes)
      : HaloState(model.host(), std::move(schedule), options, Carrier::device),
        inboxes_(inboxes),
        room_(reserved_),
        engine_(model, gpu::StreamEngineState::Companion{}),
        buffers_(area_, *engine_.area(), buffer_bytes()),
        device_lists_(allocate_lists()) {
    residences_.reserve(Fields::usually_enough);
    area_->fabric("a halo").team.together([&] {
      for (const Way way : {outward, inward}) {
        lists_[way] = schedule_.list(way);
        put(device_list(way), view(lists_[way]), nullptr);
      }
      engine_.flush();  // a failure would skip those, but not the kernels that follow the lists
    });
  }

  /// The first begins to move what is in the outbox, and the second returns where the stream will
  /// find the neighbours' cells.
  virtual void ship(std::size_t cell_bytes) = 0;
  [[nodiscard]] virtual View<std::byte> collect(std::size_t cell_bytes) = 0;

  /// Whether this exchange is the first in a new buffer.
  [[nodiscard]] bool has_grown() const noexcept { return has_grown_; }

  void greet_neighbours() {
    neighbours_.listen(fields_.header(), {});
    neighbours_.send();
  }

  /// One of the inboxes of a rank that has that many ghosts.
  [[nodiscard]] View<std::byte> inbox_on(int rank, std::size_t cells, std::size_t which) const {
    return buffers_.on(rank, which * box_bytes(cells), cells * room_);
  }
  [[nodiscard]] View<std::byte> inbox(std::size_t which) const {
    return inbox_on(area_->rank, schedule_.cells(inward), which);
  }
  [[nodiscard]] View<std::byte> outbox() const {
    return buffers_.on(area_->rank, inboxes_ * box_bytes(schedule_.cells(inward)),
                       schedule_.cells(outward) * room_);
  }

  [[nodiscard]] static View<std::byte> part_of(const View<std::byte>& box, const Link& link,
                                               Way way, std::size_t cell_bytes) {
    return box.slice(link.first[way] * cell_bytes, link.cells[way] * cell_bytes);
  }

  template <class T>
  void put(const View<T>& to, const View<T>& from, const Signal* signal) {
    engine_.copy(exchanging, Verb::put, Access::region(to), Access::region(from), signal);
  }

  /// Copies between the device and the host, and holds the host until the stream has done it.
  void copy_now(std::byte* to, const std::byte* from, std::size_t bytes) {
    engine_.enqueue(exchanging, {}, [&](gpu::Queue& queue) {
      queue.await(queue.mark());  // as CUDA would wait in the copy, where nobody is served
      if (bytes == 0) return;
      TRANSOM_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, queue.stream());
      queue.await(queue.mark());
    });
  }

  static constexpr const char* exchanging = "a halo exchange";

  const std::size_t inboxes_;
  std::size_t room_;  // bytes a cell
  // These two outlive the engine's copies.
  std::array<std::vector<std::uint64_t>, 2> lists_;
  std::vector<std::byte> on_host_;
  gpu::StreamEngineState engine_;
  DeviceBuffers buffers_;

 private:
  [[nodiscard]] SharedBuffer<std::uint64_t> allocate_lists() {
    return Access::make<SharedBuffer<std::uint64_t>>(
        engine_.area()->allocate(area_, {Collective::device_allocate,
                                         schedule_.cells(outward) + schedule_.cells(inward),
                                         sizeof(std::uint64_t),
                                         alignof(std::uint64_t),
                                         {.name = "halo"}}));
  }

  [[nodiscard]] std::size_t box_bytes(std::size_t cells) const noexcept {
    return align_up(cells * room_, cache_line);
  }
  [[nodiscard]] std::size_t buffer_bytes() const noexcept {
    return inboxes_ * box_bytes(schedule_.cells(inward)) + box_bytes(schedule_.cells(outward));
  }

  void check_access() override {
    neighbours_.require_access();
    residences_.clear();
    for (const Field& field : fields_.all()) {
      residences_.push_back(engine_.locate(exchanging, field.region));
    }
  }

  void send() override {
    has_grown_ = fields_.row_bytes() > room_ && !schedule_.links.empty();
    if (has_grown_) grow();
    move(outward, outbox());
    ship(fields_.row_bytes());
  }

  void receive() override {
    move(inward, collect(fields_.row_bytes()));
    if (has_grown_) buffers_.release_previous();
  }

  /// Once the stream has passed the earlier exchanges, the neighbours' puts in them have landed
  /// too.
  void grow() {
    if (room_ != 0) {
      engine_.enqueue(exchanging, {}, [](gpu::Queue& queue) { queue.await(queue.mark()); });
    }
    room_ = fields_.row_bytes();
    buffers_.grow(std::max<std::size_t>(buffer_bytes(), 1));
  }

  [[nodiscard]] View<std::uint64_t> device_list(Way way) {
    return device_lists_.view().slice(way == inward ? schedule_.cells(outward) : 0,
                                      schedule_.cells(way));
  }

  void move(Way way, const View<std::byte>& box) {
    if (lists_[way].empty()) return;
    const auto enqueue = [&](gpu::Queue& queue) {
      fields_.for_each_strip([&](const Strip& strip) {
        move(queue, way, strip, address_of(box.data()) + strip.offset, fields_.row_bytes());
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
                          block.extent, strip.field.run),
                 where);
    }
  }

  SharedBuffer<std::uint64_t> device_lists_;
  std::vector<gpu::Residence> residences_;
  bool has_grown_ = false;
};

/// By one signalled put to each neighbour. In the first exchange in a new buffer, nobody knows yet
/// where to put, and asking would make `finish` wait for the neighbours' `finish`. So that one goes
/// through the host, with the buffer's location in front of the cells.
class SignalledHalo final : public StreamHalo {
 public:
  SignalledHalo(const gpu::StreamEngineState& model, Schedule schedule, const HaloOptions& options)
      : StreamHalo(model, std::move(schedule), options, 2) {
    const Team& team = area_->fabric("a halo").team;
    const auto signals = Access::make<Signals>(
        engine_.area()->signals(area_, team.vote(Spread(schedule_.links.size())).most()));
    std::vector<Address> own;
    for (const Link& link : schedule_.links)
      own.push_back({link.first[inward], schedule_.cells(inward), own.size()});
    const std::vector<Address> theirs = swap_over(team, schedule_.links, own);
    for (std::size_t i = 0; i < own.size(); ++i) {
      peers_.push_back(
          {theirs[i].first_cell, theirs[i].all_cells, signals[theirs[i].signal], signals[i]});
    }
  }

 private:
  /// Where a neighbour's messages arrive.
  struct Address {
    std::size_t first_cell;
    std::size_t all_cells;
    std::size_t signal;
  };

  struct Peer {
    std::size_t first_cell;
    std::size_t all_cells;
    Signal theirs;
    Signal own;
  };

  using Location = DeviceBuffers::Location;

  /// Two inboxes take turns, as a rank's stream can be only one round ahead of a neighbour's.
  void ship(std::size_t cell_bytes) override {
    if (has_grown()) return ship_by_host(cell_bytes);
    ++rounds_;
    greet_neighbours();
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      const Link& link = schedule_.links[i];
      const View<std::byte> cells = part_of(outbox(), link, outward, cell_bytes);
      const View<std::byte> theirs = inbox_on(link.rank, peers_[i].all_cells, rounds_ % 2);
      put(theirs.slice(peers_[i].first_cell * cell_bytes, cells.size()), cells, &peers_[i].theirs);
    }
  }

  View<std::byte> collect(std::size_t cell_bytes) override {
    neighbours_.receive();
    if (has_grown()) {
      collect_by_host(cell_bytes);
    } else {
      for (const Peer& peer : peers_) engine_.wait(peer.own, rounds_);
    }
    return inbox(rounds_ % 2);
  }

  void ship_by_host(std::size_t cell_bytes) {
    const Location own = buffers_.location();
    on_host_.resize(std::max(schedule_.cells(outward), schedule_.cells(inward)) * cell_bytes);
    copy_now(on_host_.data(), outbox().data(), outbox().size());

    neighbours_.listen(fields_.header(), {cell_bytes, sizeof own});
    const std::span<std::byte* const> messages = neighbours_.messages(outward);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const View<std::byte> cells =
          part_of(view(on_host_), schedule_.links[i], outward, cell_bytes);
      std::memcpy(messages[i], &own, sizeof own);
      std::copy_n(cells.data(), cells.size(), messages[i] + sizeof own);
    }
    neighbours_.send();
  }

  void collect_by_host(std::size_t cell_bytes) {
    const std::span<std::byte* const> messages = neighbours_.messages(inward);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const View<std::byte> cells = part_of(view(on_host_), schedule_.links[i], inward, cell_bytes);
      Location theirs;
      std::memcpy(&theirs, messages[i], sizeof theirs);
      buffers_.connect(schedule_.links[i].rank, theirs);
      std::copy_n(messages[i] + sizeof theirs, cells.size(), cells.data());
    }
    neighbours_.release();

    const View<std::byte> box = inbox(rounds_ % 2);
    copy_now(box.data(), on_host_.data(), box.size());
    on_host_ = std::vector<std::byte>();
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
        put(part_of(inbox(0), link, inward, cell_bytes),
            part_of(outbox(), link, outward, cell_bytes), nullptr);
        continue;
      }
      for (const Way way : {outward, inward}) {
        const auto cells = part_of(way == outward ? outbox() : inbox(0), link, way, cell_bytes);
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
    return inbox(0);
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

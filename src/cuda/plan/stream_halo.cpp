// A halo on a stream. One kernel for each field gathers the cells of all neighbours into an outbox,
// each neighbour's part travels in one piece, and one kernel for each field scatters the inbox.
#include "core/util/arithmetic.hpp"
#include "cuda/engine/stream_engine_impl.hpp"
#include "cuda/plan/halo_buffers.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/plan/copy_plans.hpp"
#include "mpi/plan/halo_impl.hpp"

#include <transom/dma/detail/operands.hpp>
#include <transom/dma/halo.hpp>
#include <transom/dma/stream_engine.hpp>

#include <cstring>
#include <functional>

namespace transom {
namespace detail::halo {
namespace {

/// Whether a cell's offset is its number times one stride.
bool is_evenly_spaced(const CommGraph& graph, const Field& field) {
  for (std::size_t i = 0; i < graph.shape.size(); ++i) {
    const std::size_t at = graph.position(i);
    const bool is_slowest = at == max_grid_axes - graph.shape.size();
    const std::ptrdiff_t all_of_it =
        field.strides[at] * static_cast<std::ptrdiff_t>(graph.shape[i]);
    if (!is_slowest && field.strides[at - 1] != all_of_it) return false;
  }
  return true;
}

/// A message holds cell after cell, each with all its fields. The device's buffer holds the inboxes
/// and then the outbox, and is replaced when an exchange is wider than any before.
class StreamHalo : public HaloImpl {
 protected:
  StreamHalo(const gpu::StreamEngineImpl& model, CommGraph graph, const HaloOptions& options,
             std::size_t inboxes)
      : HaloImpl(model.host(), std::move(graph), options, MemorySpace::device),
        inboxes_(inboxes),
        cell_capacity_(reserved_),
        engine_(model.clone()),
        buffers_(area_, *engine_.area(), buffer_bytes()),
        device_lists_(allocate_lists()) {
    memory_types_.reserve(Fields::reserved_fields);
    all_or_none(area_->context("a halo").team, [&] {
      for (const Direction direction : {outward, inward}) {
        lists_[direction] = graph_.list(direction);
        put(device_list(direction), view(lists_[direction]), nullptr);
      }
      engine_.flush();  // a failure would skip these copies, but not the kernels that use them
    });
  }

  /// The first starts the exchange. The second returns the inbox that the stream will unpack.
  virtual void send_outbox() = 0;
  [[nodiscard]] virtual View<std::byte> receive_inbox() = 0;

  /// Whether this exchange is the first in a new buffer.
  [[nodiscard]] bool has_grown() const noexcept { return has_grown_; }

  [[nodiscard]] std::size_t cell_bytes() const noexcept { return fields_.row_bytes(); }

  void send_headers() {
    neighbours_.listen(fields_.header(), {});
    neighbours_.send();
  }

  /// Returns inbox number `which` of a rank that has `cells` ghost cells.
  [[nodiscard]] View<std::byte> inbox_on(int rank, std::size_t cells, std::size_t which) const {
    return buffers_.on(rank, which * box_bytes(cells), cells * cell_capacity_);
  }
  [[nodiscard]] View<std::byte> inbox(std::size_t which) const {
    return inbox_on(area_->rank, graph_.cells(inward), which);
  }
  [[nodiscard]] View<std::byte> outbox() const {
    return buffers_.on(area_->rank, inboxes_ * box_bytes(graph_.cells(inward)),
                       graph_.cells(outward) * cell_capacity_);
  }

  [[nodiscard]] View<std::byte> part_of(const View<std::byte>& box, const Peer& peer,
                                        Direction direction) const {
    return box.slice(peer.first[direction] * cell_bytes(), peer.cells[direction] * cell_bytes());
  }

  template <class T>
  void put(const View<T>& to, const View<T>& from, const Signal* signal) {
    engine_.submit(make_transfer({exchanging}, to, from, signal));
  }

  /// Copies between the device and the host, and holds the host until the stream has done it.
  void copy_now(std::byte* to, const std::byte* from, std::size_t bytes) {
    engine_.enqueue(exchanging, {}, [&](gpu::StreamContext& stream) {
      stream.synchronize();  // CUDA would wait in the copy, without making progress
      if (bytes == 0) return;
      TRANSOM_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream.handle());
      stream.synchronize();
    });
  }

  static constexpr const char* exchanging = "a halo exchange";

  const std::size_t inboxes_;
  std::size_t cell_capacity_;  // in bytes for each cell
  // These two outlive the engine's copies.
  std::array<std::vector<std::uint64_t>, 2> lists_;
  std::vector<std::byte> on_host_;
  gpu::StreamEngineImpl engine_;
  DeviceBuffers buffers_;

 private:
  [[nodiscard]] SharedBuffer<std::uint64_t> allocate_lists() {
    using Index = std::uint64_t;
    const std::size_t cells = graph_.cells(outward) + graph_.cells(inward);
    return Access::make<SharedBuffer<Index>>(engine_.area()->allocate(
        area_, {calls::device_allocate, cells, sizeof(Index), alignof(Index), {.name = "halo"}}));
  }

  [[nodiscard]] std::size_t box_bytes(std::size_t cells) const noexcept {
    return align_up(cells * cell_capacity_, cache_line);
  }
  [[nodiscard]] std::size_t buffer_bytes() const noexcept {
    return inboxes_ * box_bytes(graph_.cells(inward)) + box_bytes(graph_.cells(outward));
  }

  void check_access() override {
    neighbours_.require_access();
    memory_types_.clear();
    for (const Field& field : fields_.all()) {
      memory_types_.push_back(engine_.locate(exchanging, field.view));
    }
  }

  void send() override {
    has_grown_ = cell_bytes() > cell_capacity_ && !graph_.peers.empty();
    if (has_grown_) grow();
    move(outward, outbox());
    send_outbox();
  }

  void receive() override {
    move(inward, receive_inbox());
    if (has_grown_) buffers_.release_previous();
  }

  /// Once the stream has passed the earlier exchanges, the neighbours' puts in them have arrived.
  void grow() {
    if (cell_capacity_ != 0) engine_.enqueue(exchanging, {}, &gpu::StreamContext::synchronize);
    cell_capacity_ = cell_bytes();
    buffers_.grow(std::max<std::size_t>(buffer_bytes(), 1));
  }

  [[nodiscard]] View<std::uint64_t> device_list(Direction direction) {
    return device_lists_.view().slice(direction == inward ? graph_.cells(outward) : 0,
                                      graph_.cells(direction));
  }

  void move(Direction direction, const View<std::byte>& box) {
    if (lists_[direction].empty()) return;
    const auto enqueue = [&](gpu::StreamContext& stream) {
      fields_.for_each_slice([&](const FieldSlice& slice) {
        move(stream, direction, slice, address_of(box.data()) + slice.offset);
      });
    };
    BufferRefs refs;
    for (const Field& field : fields_.all()) {
      if (!is_on_device(field.view.ptr)) refs.add(field.view.ptr.buffer);
    }
    engine_.enqueue(exchanging, std::move(refs), std::cref(enqueue));
  }

  void move(gpu::StreamContext& stream, Direction direction, const FieldSlice& slice,
            std::uintptr_t messages) {
    const std::size_t pitch = cell_bytes();
    const gpu::MemoryType memory_type =
        memory_types_[static_cast<std::size_t>(&slice.field - fields_.all().data())];
    const gpu::MemoryTypes where = ends(direction, memory_type, gpu::MemoryType::device);
    if (is_evenly_spaced(graph_, slice.field)) {
      const bool is_for_host = memory_type == gpu::MemoryType::pageable;
      const std::uint64_t* list =
          is_for_host ? lists_[direction].data() : device_list(direction).data();
      return stream.copy(
          plan_list(direction, slice, {list, lists_[direction].size()}, messages, pitch), where);
    }
    for (const CellBox& block : graph_.blocks[direction]) {
      const std::size_t first = graph_.peers[block.peer].first[direction] + block.first;
      const StridedPtr packed = packed_at(messages + first * pitch, block.extent, pitch);
      stream.copy(
          plan_box(ends(direction, StridedPtr{slice.at(block.start), slice.field.strides}, packed),
                   block.extent, slice.field.run),
          where);
    }
  }

  SharedBuffer<std::uint64_t> device_lists_;
  std::vector<gpu::MemoryType> memory_types_;
  bool has_grown_ = false;
};

/// Exchanges by one signalled put to each neighbour. In the first exchange with a new buffer no
/// rank knows where to put, and asking would make `finish` wait for the neighbours' `finish`. So
/// that exchange goes through the host, with the buffer's location in front of the cells.
class PutSignalHalo final : public StreamHalo {
 public:
  PutSignalHalo(const gpu::StreamEngineImpl& model, CommGraph graph, const HaloOptions& options)
      : StreamHalo(model, std::move(graph), options, 2) {
    const Team& team = area_->context("a halo").team;
    const auto signals = Access::make<Signals>(
        engine_.area()->signals(area_, allreduce_max(team, MinMax(graph_.peers.size())).most()));
    std::vector<Address> own;
    for (const Peer& peer : graph_.peers)
      own.push_back({peer.first[inward], graph_.cells(inward), own.size()});
    const std::vector<Address> theirs = exchange_with_peers(team, graph_.peers, own);
    for (std::size_t i = 0; i < own.size(); ++i) {
      targets_.push_back({theirs[i], signals[theirs[i].signal], signals[i]});
    }
  }

 private:
  /// Where a neighbour's messages arrive.
  struct Address {
    std::size_t first_cell;
    std::size_t all_cells;
    std::size_t signal;
  };

  struct Neighbour {
    Address address;
    Signal theirs;
    Signal own;
  };

  using Location = DeviceBuffers::Location;

  /// Two inboxes take turns, as a rank's stream can be only one round ahead of a neighbour's.
  void send_outbox() override {
    if (has_grown()) return send_by_host();
    ++round_;
    send_headers();
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const Peer& peer = graph_.peers[i];
      const Address& to = targets_[i].address;
      const View<std::byte> cells = part_of(outbox(), peer, outward);
      const View<std::byte> theirs = inbox_on(peer.rank, to.all_cells, round_ % 2);
      put(theirs.slice(to.first_cell * cell_bytes(), cells.size()), cells, &targets_[i].theirs);
    }
  }

  View<std::byte> receive_inbox() override {
    neighbours_.receive();
    if (has_grown()) {
      receive_by_host();
    } else {
      for (const Neighbour& target : targets_) engine_.wait(target.own, round_);
    }
    return inbox(round_ % 2);
  }

  void send_by_host() {
    const Location own = buffers_.location();
    on_host_.resize(std::max(graph_.cells(outward), graph_.cells(inward)) * cell_bytes());
    copy_now(on_host_.data(), outbox().data(), outbox().size());

    neighbours_.listen(fields_.header(), {cell_bytes(), sizeof own});
    const std::span<std::byte* const> messages = neighbours_.messages(outward);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const View<std::byte> cells = part_of(view(on_host_), graph_.peers[i], outward);
      std::memcpy(messages[i], &own, sizeof own);
      std::copy_n(cells.data(), cells.size(), messages[i] + sizeof own);
    }
    neighbours_.send();
  }

  void receive_by_host() {
    const std::span<std::byte* const> messages = neighbours_.messages(inward);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const View<std::byte> cells = part_of(view(on_host_), graph_.peers[i], inward);
      Location theirs;
      std::memcpy(&theirs, messages[i], sizeof theirs);
      buffers_.connect(graph_.peers[i].rank, theirs);
      std::copy_n(messages[i] + sizeof theirs, cells.size(), cells.data());
    }
    neighbours_.release();

    const View<std::byte> box = inbox(round_ % 2);
    copy_now(box.data(), on_host_.data(), box.size());
    on_host_ = std::vector<std::byte>();
  }

  std::vector<Neighbour> targets_;
  std::uint64_t round_ = 0;
};

/// Exchanges through a StreamTransport, entirely in `finish`: the stream can do nothing else during
/// the transfer, and only then do the headers show that the neighbours are in the same exchange.
class MessageHalo final : public StreamHalo {
 public:
  MessageHalo(const gpu::StreamEngineImpl& model, CommGraph graph, const HaloOptions& options,
              gpu::StreamTransport& transport)
      : StreamHalo(model, std::move(graph), options, 1), transport_(transport) {
    messages_.sends.reserve(graph_.peers.size());
    messages_.receives.reserve(graph_.peers.size());
  }

 private:
  void send_outbox() override {
    messages_.clear();
    for (const Peer& peer : graph_.peers) {
      const View<std::byte> sent = part_of(outbox(), peer, outward);
      const View<std::byte> received = part_of(inbox(0), peer, inward);
      if (peer.rank == area_->rank) {
        put(received, sent, nullptr);
        continue;
      }
      if (sent.size() != 0) messages_.sends.push_back({peer.rank, {sent.data(), sent.size()}});
      if (received.size() != 0) {
        messages_.receives.push_back({peer.rank, {received.data(), received.size()}});
      }
    }
  }

  View<std::byte> receive_inbox() override {
    transport_.run_exclusively(exchanging, [this] {
      exchange_headers();
      engine_.enqueue(exchanging, {}, [this](gpu::StreamContext& stream) {
        transport_.exchange(stream, messages_);
      });
    });
    return inbox(0);
  }

  /// Neighbours that got the header will enqueue the exchange. Only failing the area releases them.
  void exchange_headers() {
    try {
      send_headers();
      neighbours_.receive();
    } catch (const std::exception& error) {
      gpu::DeviceEnv& env = engine_.area()->context(exchanging).env;
      env.errors.fail_here(error.what());
      env.team.progress();
      throw;
    }
  }

  gpu::StreamTransport& transport_;
  gpu::StreamTransport::Messages messages_;
};

template <class Layout>
std::unique_ptr<HaloImpl> build(const StreamEngine& engine, const HaloOptions& options,
                                const Layout& layout) {
  const gpu::StreamEngineImpl& model = Access::inside(engine);
  model.area()->require_open("a halo");
  gpu::StreamTransport* const transport = model.area()->transport();
  CommGraph graph = plan(*model.host(), MemorySpace::device, layout);
  if (transport == nullptr)
    return std::make_unique<PutSignalHalo>(model, std::move(graph), options);
  return std::make_unique<MessageHalo>(model, std::move(graph), options, *transport);
}

}  // namespace
}  // namespace detail::halo

Halo::Halo(const StreamEngine& engine, const detail::GridDescriptor& grid,
           const HaloOptions& options)
    : state_(detail::halo::build(engine, options, grid)) {}

Halo::Halo(const StreamEngine& engine, const Mesh& mesh, const HaloOptions& options)
    : state_(detail::halo::build(engine, options, mesh)) {}

}  // namespace transom

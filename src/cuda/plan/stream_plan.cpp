// A plan on a stream. One kernel for each field gathers the cells of all neighbours into an outbox,
// each neighbour's part travels in one piece, and one kernel for each field scatters the inbox.
#include "core/util/arithmetic.hpp"
#include "cuda/engine/stream_engine_impl.hpp"
#include "cuda/plan/device_buffers.hpp"
#include "cuda/plan/device_lists.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/plan/copy_plans.hpp"
#include "mpi/plan/plan_impl.hpp"

#include <transom/dma/detail/operands.hpp>
#include <transom/dma/halo.hpp>
#include <transom/dma/redistribution.hpp>
#include <transom/dma/stream_engine.hpp>

#include <cstring>
#include <functional>

namespace transom {
namespace detail::plan {
namespace {

/// Whether a cell's offset is its number times one stride.
bool is_evenly_spaced(const Field& field, Role role) {
  const std::vector<std::size_t>& shape = field.graph->shapes[role];
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t at = field.graph->position(i);
    const bool is_slowest = at == max_grid_axes - shape.size();
    const std::ptrdiff_t all_of_it = field.strides[at] * static_cast<std::ptrdiff_t>(shape[i]);
    if (!is_slowest && field.strides[at - 1] != all_of_it) return false;
  }
  return true;
}

/// A message holds row after row, each with one cell of all fields. On staggered grids, a field
/// with fewer cells leaves its part of the last rows unused. The device's buffer holds the inboxes
/// and then the outbox, and is replaced when an exchange is wider than any before.
class StreamPlan : public PlanImpl {
 protected:
  StreamPlan(const gpu::StreamEngineImpl& model, Pattern pattern, const HaloOptions& options,
             std::size_t inboxes)
      : PlanImpl(model.host(), std::move(pattern), options, MemorySpace::device),
        inboxes_(inboxes),
        cell_capacity_(reserved_),
        engine_(model.clone()),
        buffers_(area_, *engine_.area(), pattern_.kind.noun, buffer_bytes()) {
    memory_types_.reserve(Fields::reserved_fields);
    lists_.build(engine_, pattern_, peers_);
  }

  /// The first starts the exchange. The second returns the inbox that the stream will unpack.
  virtual void send_outbox() = 0;
  [[nodiscard]] virtual View<std::byte> receive_inbox() = 0;

  /// Whether this exchange is the first in a new buffer.
  [[nodiscard]] bool has_grown() const noexcept { return has_grown_; }

  [[nodiscard]] std::size_t cell_bytes() const noexcept { return fields_.row_bytes(); }

  void send_headers() {
    std::ranges::fill(sizes_, MessageSizes{});
    neighbours_.listen(fields_.header(), sizes_);
    neighbours_.send();
  }

  /// The rows that a box has room for. A halo's can take either role.
  [[nodiscard]] std::size_t rows_in(Direction direction) const noexcept {
    const std::array cells{total_cells(peers_, root), total_cells(peers_, leaf)};
    if (pattern_.kind.is_halo) return std::ranges::max(cells);
    return cells[direction == outward ? root : leaf];
  }

  /// The bytes of all messages of this exchange.
  [[nodiscard]] std::size_t bytes_going(Direction direction) const noexcept {
    return total_cells(peers_, fields_.role(direction)) * cell_bytes();
  }

  /// Returns inbox number `which` of a rank whose inboxes have that many rows.
  [[nodiscard]] View<std::byte> inbox_on(int rank, std::size_t rows, std::size_t which) const {
    return buffers_.on(rank, which * box_bytes(rows), rows * cell_capacity_);
  }
  [[nodiscard]] View<std::byte> inbox(std::size_t which) const {
    return inbox_on(area_->rank, rows_in(inward), which);
  }
  [[nodiscard]] View<std::byte> outbox() const {
    return buffers_.on(area_->rank, inboxes_ * box_bytes(rows_in(inward)),
                       rows_in(outward) * cell_capacity_);
  }

  [[nodiscard]] View<std::byte> part_of(const View<std::byte>& box, const Peer& peer,
                                        Direction direction) const {
    const Role role = fields_.role(direction);
    return box.slice(peer.first[role] * cell_bytes(), peer.cells[role] * cell_bytes());
  }

  template <class T>
  void put(const View<T>& to, const View<T>& from, const Signal* signal) {
    engine_.submit(make_transfer({run_name()}, to, from, signal));
  }

  /// Copies between the device and the host, and holds the host until the stream has done it.
  void copy_now(std::byte* to, const std::byte* from, std::size_t bytes) {
    engine_.enqueue(run_name(), {}, [&](gpu::StreamContext& stream) {
      stream.synchronize();  // CUDA would wait in the copy, without making progress
      if (bytes == 0) return;
      TRANSOM_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream.handle());
      stream.synchronize();
    });
  }

  const std::size_t inboxes_;
  std::size_t cell_capacity_;  // in bytes for each cell
  // These two outlive the engine's copies.
  DeviceLists lists_;
  std::vector<std::byte> on_host_;
  gpu::StreamEngineImpl engine_;
  DeviceBuffers buffers_;

 private:
  [[nodiscard]] std::size_t box_bytes(std::size_t cells) const noexcept {
    return align_up(cells * cell_capacity_, cache_line);
  }
  [[nodiscard]] std::size_t buffer_bytes() const noexcept {
    return inboxes_ * box_bytes(rows_in(inward)) + box_bytes(rows_in(outward));
  }

  void check_access() override {
    neighbours_.require_access();
    memory_types_.clear();
    for (const Field& field : fields_.all()) {
      memory_types_.push_back(engine_.locate(run_name(), field.view));
    }
  }

  void send() override {
    has_grown_ = cell_bytes() > cell_capacity_ && !peers_.empty();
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
    if (cell_capacity_ != 0) engine_.enqueue(run_name(), {}, &gpu::StreamContext::synchronize);
    cell_capacity_ = cell_bytes();
    buffers_.grow(std::max<std::size_t>(buffer_bytes(), 1));
  }

  void move(Direction direction, const View<std::byte>& box) {
    if (bytes_going(direction) == 0) return;
    const std::span<const Field> fields = fields_.of(fields_.role(direction));
    const auto enqueue = [&](gpu::StreamContext& stream) {
      for (const Field& field : fields) {
        for_each_slice(field, [&](const FieldSlice& slice) {
          move(stream, direction, slice, address_of(box.data()) + field.offset + slice.offset);
        });
      }
    };
    BufferRefs refs;
    for (const Field& field : fields) {
      if (!is_on_device(field.view.ptr)) refs.add(field.view.ptr.buffer);
    }
    engine_.enqueue(run_name(), std::move(refs), std::cref(enqueue));
  }

  void move(gpu::StreamContext& stream, Direction direction, const FieldSlice& slice,
            std::uintptr_t messages) {
    const Field& field = slice.field;
    const Role role = fields_.role(direction);
    const Operation operation = direction == inward ? field.operation : Operation();
    const std::size_t pitch = cell_bytes();
    const gpu::MemoryType memory_type =
        memory_types_[static_cast<std::size_t>(&field - fields_.all().data())];
    const gpu::MemoryTypes where = ends(direction, memory_type, gpu::MemoryType::device);

    if (!pattern_.kind.is_halo || !is_evenly_spaced(field, role)) {
      for (const CellSet& box : field.graph->sets[role]) {
        const std::size_t first = peers_[box.peer].first[role] + box.first;
        const auto boxes = ends(direction, StridedPtr{slice.at(box.start), field.strides},
                                packed_at(messages + first * pitch, box.extent, pitch));
        stream.copy(plan_box(boxes, box.extent, field.run), where, operation);
      }
      return;
    }
    const auto graph = static_cast<std::size_t>(field.graph - pattern_.graphs.data());
    for (const DeviceLists::Stretch& cells :
         operation.is_replace() ? std::span(&lists_.all(graph, role), 1) : lists_.rounds(graph)) {
      if (cells.count == 0) continue;
      const IndexList rows =
          cells.rows ? lists_.at(*cells.rows, gpu::MemoryType::device) : IndexList();
      const auto sides = ends(direction, listed_cells(slice, lists_.at(cells.cells, memory_type)),
                              message_rows(messages, total_cells(peers_, role), pitch, rows));
      stream.copy(CopyPlan::list(sides, cells.count, field.run, field.view.element_size), where,
                  operation);
    }
  }

  std::vector<gpu::MemoryType> memory_types_;
  bool has_grown_ = false;
};

/// Exchanges by one signalled put to each neighbour. In the first exchange with a new buffer no
/// rank knows where to put, and asking would make `finish` wait for the neighbours' `finish`. So
/// that exchange goes through the host, with the buffer's location in front of the cells.
class PutSignalPlan final : public StreamPlan {
 public:
  PutSignalPlan(const gpu::StreamEngineImpl& model, Pattern pattern, const HaloOptions& options)
      : StreamPlan(model, std::move(pattern), options, 2) {
    const auto signals = Access::make<Signals>(
        engine_.area()->signals(area_, allreduce_max(team(), MinMax(peers_.size())).most()));
    std::vector<Address> own;
    for (const Peer& peer : peers_) own.push_back({peer.first, rows_in(inward), own.size()});
    const std::vector<Address> theirs = exchange_with_peers(team(), peers_, own);
    for (std::size_t i = 0; i < own.size(); ++i) {
      targets_.push_back({theirs[i], signals[theirs[i].signal], signals[i]});
    }
  }

 private:
  /// Where a neighbour's messages arrive.
  struct Address {
    std::array<std::size_t, 2> first_row;  // by Role
    std::size_t all_rows;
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
      const Peer& peer = peers_[i];
      const Address& to = targets_[i].address;
      const View<std::byte> cells = part_of(outbox(), peer, outward);
      const View<std::byte> theirs = inbox_on(peer.rank, to.all_rows, round_ % 2);
      const std::size_t first = to.first_row[fields_.role(inward)];
      put(theirs.slice(first * cell_bytes(), cells.size()), cells, &targets_[i].theirs);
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
    on_host_.resize(std::max(bytes_going(outward), bytes_going(inward)));
    copy_now(on_host_.data(), outbox().data(), bytes_going(outward));

    for (std::size_t i = 0; i < peers_.size(); ++i) {
      for (const Direction direction : {outward, inward})
        sizes_[i][direction] = sizeof own + peers_[i].cells[fields_.role(direction)] * cell_bytes();
    }
    neighbours_.listen(fields_.header(), sizes_);
    const std::span<std::byte* const> messages = neighbours_.messages(outward);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const View<std::byte> cells = part_of(view(on_host_), peers_[i], outward);
      std::memcpy(messages[i], &own, sizeof own);
      std::copy_n(cells.data(), cells.size(), messages[i] + sizeof own);
    }
    neighbours_.send();
  }

  void receive_by_host() {
    const std::span<std::byte* const> messages = neighbours_.messages(inward);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const View<std::byte> cells = part_of(view(on_host_), peers_[i], inward);
      Location theirs;
      std::memcpy(&theirs, messages[i], sizeof theirs);
      buffers_.connect(peers_[i].rank, theirs);
      std::copy_n(messages[i] + sizeof theirs, cells.size(), cells.data());
    }
    neighbours_.release();

    copy_now(inbox(round_ % 2).data(), on_host_.data(), bytes_going(inward));
    on_host_ = std::vector<std::byte>();
  }

  std::vector<Neighbour> targets_;
  std::uint64_t round_ = 0;
};

/// Exchanges through a StreamTransport, entirely in `finish`: the stream can do nothing else during
/// the transfer, and only then do the headers show that the neighbours are in the same exchange.
class MessagePlan final : public StreamPlan {
 public:
  MessagePlan(const gpu::StreamEngineImpl& model, Pattern pattern, const HaloOptions& options,
              gpu::StreamTransport& transport)
      : StreamPlan(model, std::move(pattern), options, 1), transport_(transport) {
    messages_.sends.reserve(peers_.size());
    messages_.receives.reserve(peers_.size());
  }

 private:
  void send_outbox() override {
    messages_.clear();
    for (const Peer& peer : peers_) {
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
    transport_.run_exclusively(run_name(), [this] {
      exchange_headers();
      engine_.enqueue(run_name(), {}, [this](gpu::StreamContext& stream) {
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
      gpu::DeviceEnv& env = engine_.area()->context(run_name()).env;
      env.errors.fail_here(error.what());
      env.team.progress();
      throw;
    }
  }

  gpu::StreamTransport& transport_;
  gpu::StreamTransport::Messages messages_;
};

template <class Layout>
std::unique_ptr<PlanImpl> build(const StreamEngine& engine, const HaloOptions& options,
                                const Layout& layout) {
  const gpu::StreamEngineImpl& model = Access::inside(engine);
  model.area()->require_open("a plan");
  gpu::StreamTransport* const transport = model.area()->transport();
  Pattern pattern = make_pattern(*model.host(), layout, MemorySpace::device);
  if (transport == nullptr)
    return std::make_unique<PutSignalPlan>(model, std::move(pattern), options);
  return std::make_unique<MessagePlan>(model, std::move(pattern), options, *transport);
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

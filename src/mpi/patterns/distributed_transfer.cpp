#include "core/copy/copy.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/engine/engine_impl.hpp"
#include "mpi/patterns/locators.hpp"
#include "mpi/transport/owner_sort.hpp"

#include <transom/dma/engine.hpp>
#include <transom/error.hpp>

#include <vector>

namespace transom {
namespace detail {
namespace {

/// Keeps `count` entries of an axis, from `first`.
void narrow(ViewDescriptor& view, std::size_t axis, std::size_t first, std::size_t count) {
  if (view.indices && view.selected_axis == axis) {
    view.indices.data += first * view.indices.width;
  } else {
    view.ptr.address = advance(view.ptr.address, first, view.strides[axis]);
  }
  view.extents[axis] = count;
}

template <class Integer>
Integer index_in(const IndexList& list, std::size_t position) {
  Integer index = 0;
  std::memcpy(&index, list.data + position * sizeof index, sizeof index);
  return index;
}

}  // namespace

/// Cuts a transfer between this rank and a part of a distributed array into ordinary transfers,
/// each with one rank, and submits those.
class DistributedTransfer {
 public:
  DistributedTransfer(Engine& engine, const TransferMode& mode, const PartDescriptor& part,
                      CallSite where) noexcept
      : engine_(engine), mode_(mode), part_(part), where_(where) {}

  Request submit(const ViewDescriptor& local) {
    size_ = local.element_size;
    check(local);
    if (part_.size() == 0) return {};
    if (const std::optional<ViewDescriptor> shaped = shaped_as_part(local)) return cut(*shaped);

    const auto packed = std::make_unique_for_overwrite<std::byte[]>(part_.size() * size_);
    const ViewDescriptor stand_in = dense_view({address_of(packed.get())}, part_.shape(), size_);
    if (is_get()) {
      or_fail_permanently([&] { cut(stand_in).wait(); });  // so that no late reply writes it
      engine_.submit(Transfer{mode_, local, stand_in}, where_).wait();
      return {};
    }
    copy(CopyPlan(mode_.name, stand_in, local));
    mode_.is_source_transient = true;
    return cut(stand_in);
  }

 private:
  [[nodiscard]] bool is_get() const noexcept { return mode_.kind == TransferKind::get; }
  [[nodiscard]] const Distribution& array() const noexcept { return part_.distribution; }
  [[nodiscard]] const Allocation& blocks() const noexcept {
    return static_cast<const Allocation&>(*part_.own.buffer);
  }
  [[nodiscard]] CopyPlan::Bounds bounds_of_block(const GlobalPtr& block) const noexcept {
    return {block.address, block.address + blocks().own.count * size_};
  }

  template <class Operand>
  [[nodiscard]] std::array<Operand, 2> by_side(const Operand& local, const Operand& remote) const {
    return is_get() ? std::array{local, remote} : std::array{remote, local};
  }

  /// Makes all checks at once, so that no rank's part moves if another's is wrong.
  void check(const ViewDescriptor& local) const {
    const std::array<std::size_t, 1> none{};
    const auto [to, from] =
        by_side(dense_view(local.ptr, none, size_), dense_view(part_.own, none, size_));
    engine_.check({mode_, to, from}, where_, [&] { check_shapes(local); });
  }

  void check_shapes(const ViewDescriptor& local) const {
    if (!shapes_match(local, part_)) {
      throw InvalidArgument(
          concat(mode_.name, " of ", extents_text(local), " elements does not fit ",
                 part_.indices ? "a selection of " : "a box of ", extents_text(part_.shape()),
                 " cells of a distributed array", buffer_note(part_.own.buffer)));
    }
    if (local.size() == 0) return;
    const auto [written, read] = by_side(local, dense_view({}, part_.shape(), size_));
    const CopyPlan plan(mode_.name, written, read);
    if (part_.indices)
      check_indices(is_get() ? plan.bounds(destination) : bounds_of_block(part_.own));
  }

  void check_indices(const CopyPlan::Bounds& written) const {
    const std::size_t count = part_.size();
    require_apart(mode_.name, part_.indices, count, written);
    if (const auto position = find_index_beyond(part_.indices, count, array().size())) {
      throw InvalidArgument(concat(mode_.name, " selects index ",
                                   index_at(part_.indices, *position), " (entry ", *position,
                                   " of the list), but the distributed array has ", array().size(),
                                   " cells", buffer_note(part_.own.buffer)));
    }
  }

  /// The local side with the part's extents. Nothing if it has to be packed first: as it cannot
  /// take that shape, or as one rank's part could overwrite what another's has yet to read.
  [[nodiscard]] std::optional<ViewDescriptor> shaped_as_part(const ViewDescriptor& local) const {
    if (bounds_of(local).overlaps(bounds_of_block(part_.own))) return std::nullopt;
    if (local.indices && (part_.indices || local.dimensions != part_.dimensions))
      return std::nullopt;
    if (local.dimensions == part_.dimensions) return local;
    if (local.dimensions > 1 && !is_contiguous(local)) return std::nullopt;
    return reshaped(local, part_.shape());
  }

  Request cut(const ViewDescriptor& local) {
    if (!part_.indices) {
      cut_box(local, 0, 0, dense_view({}, part_.shape(), size_), {});
    } else if (is_direct_copy()) {
      copy_directly(local);
    } else if (std::max(part_.size(), blocks().own.count) <= UINT32_MAX) {
      cut_list<std::uint32_t>(local);
    } else {
      cut_list<std::uint64_t>(local);
    }
    return pending_.size() > 1 ? engine_.join(std::move(pending_))
           : pending_.empty()  ? Request()
                               : pending_.front();
  }

  void keep(const Request& request) {
    if (Access::inside(request) != nullptr) pending_.push_back(request);
  }

  /// The axes before `axis` have been narrowed to the blocks of the ranks whose number begins with
  /// `rank`. `block` has those blocks' extents, and `start` is where the box begins in them.
  void cut_box(const ViewDescriptor& local, std::size_t axis, std::size_t rank,
               ViewDescriptor block, std::array<std::size_t, max_dimensions> start) {
    if (axis == part_.dimensions) {
      ViewDescriptor remote =
          dense_view(blocks().ptr(static_cast<int>(rank)), block.shape(), size_);
      for (std::size_t i = 0; i < axis; ++i) narrow(remote, i, start[i], local.extents[i]);
      const auto [to, from] = by_side(local, remote);
      return keep(engine_.submit(Transfer{mode_, to, from}, where_));
    }
    const BlockedAxis& along = array().axes[axis];
    const std::size_t first = part_.start[axis];
    const std::size_t end = first + part_.extents[axis];
    for (std::size_t cell = first, number = along.locate(first).block; cell < end; ++number) {
      const std::size_t next = std::min(end, along.start(number + 1));
      ViewDescriptor piece = local;
      narrow(piece, axis, cell - first, next - cell);
      block.extents[axis] = along.extent(number);
      start[axis] = cell - along.start(number);
      cut_box(piece, axis + 1, rank * along.blocks() + number, block, start);
      cell = next;
    }
  }

  /// Words that are to be written are sorted along with their indices. Of other elements, and where
  /// the checked mode must watch the source, only the positions are.
  template <class Index>
  void cut_list(const ViewDescriptor& local) {
    if (!is_get() && !engine_.checked_) {
      if (size_ == 4) return sort_values<Index, 4>(local);
      if (size_ == 8) return sort_values<Index, 8>(local);
    }
    const CopyPlan::Bounds bounds = bounds_of(local);
    const std::ptrdiff_t pitch = local.strides[0];
    sort<Index, Index>([](std::size_t position) { return static_cast<Index>(position); },
                       [&](int rank, IndexList indices, std::span<const Index> positions) {
                         submit_list(
                             rank, indices, positions.size(), local.ptr,
                             {{local.ptr.address, as_index_list(positions), pitch}, bounds});
                       });
  }

  template <class Index, std::size_t Bytes>
  void sort_values(const ViewDescriptor& local) {
    using Value = std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>;
    mode_.is_source_transient = true;
    sort<Index, Value>(
        [first = local.ptr.address, pitch = local.strides[0]](std::size_t i) {
          Value value = 0;
          std::memcpy(&value, to_pointer(advance(first, i, pitch)), sizeof value);
          return value;
        },
        [&](int rank, IndexList indices, std::span<const Value> values) {
          submit_list(rank, indices, values.size(), {address_of(values.data())},
                      CopyPlan::packed(values.data(), values.size(), Bytes));
        });
  }

  /// In the checked mode each rank gets one request, as two must not write the same cell.
  template <class Index, class Value, class ValueAt, class Submit>
  void sort(ValueAt value_at, Submit submit) {
    using Sort = OwnerSort<Index, Value>;
    const AreaInfo& area = blocks().area_info();
    const Sort sort(engine_.state_->scratch(), area.size, area.rank, part_.size(),
                    engine_.checked_ && !is_get() && mode_.operation.is_replace());
    const auto visit = [&](int rank, std::span<const Index> indices,
                           std::span<const Value> values) {
      submit(rank, as_index_list(indices), values);
    };
    with_places([&](auto place_of) {
      sort.run(
          [place_of, value_at](std::size_t i) {
            const auto [rank, index] = place_of(i);
            return typename Sort::Entry{static_cast<unsigned>(rank), static_cast<Index>(index),
                                        value_at(i)};
          },
          visit);
    });
  }

  /// Whether it is a copy by loads and stores to whichever rank, which nothing has to see or check.
  [[nodiscard]] bool is_direct_copy() const noexcept {
    return mode_.operation.is_replace() && engine_.is_direct(part_.own) &&
           std::cmp_equal(blocks().direct->count, blocks().area_info().size);
  }

  /// That needs no sort. It finds the addresses of some cells, and asks for their cache lines.
  void copy_directly(const ViewDescriptor& local) const {
    const std::ptrdiff_t pitch = local.strides[0];
    const std::uintptr_t* const bases = blocks().direct_bases;
    const std::size_t size = size_;
    const std::size_t offset = blocks().own.offset;  // on all ranks, as their sizes are equal
    std::array<std::uintptr_t, 128> cells;
    with_places([&](auto place_of) {
      for (std::size_t first = 0; first < part_.size(); first += cells.size()) {
        const std::size_t count = std::min(cells.size(), part_.size() - first);
        for (std::size_t i = 0; i < count; ++i) {
          const auto [rank, index] = place_of(first + i);
          __builtin_prefetch(to_pointer(cells[i] = bases[rank] + offset + index * size));
        }
        const CopyPlan::ListedSide here{{advance(local.ptr.address, first, pitch), {}, pitch}, {}};
        const CopyPlan::ListedSide there{{0, as_index_list(std::span(cells).first(count)), 1}, {}};
        copy_apart(CopyPlan::list(by_side(here, there), count, size, size));
      }
    });
  }

  /// Calls `visit` with a function from a position in the list to that cell's place.
  template <class Visit>
  void with_places(Visit visit) const {
    with_locator(array(), [&](auto locate) {
      const auto by = [&]<class Given>(Given) {
        visit([list = part_.indices, locate](std::size_t i) {
          return locate(index_in<Given>(list, i));
        });
      };
      part_.indices.width == 4 ? by(std::uint32_t{}) : by(std::uint64_t{});
    });
  }

  void submit_list(int rank, IndexList indices, std::size_t count, const GlobalPtr& local_ptr,
                   const CopyPlan::ListedSide& local) {
    const GlobalPtr block = blocks().ptr(rank);
    const CopyPlan::ListedSide remote{{block.address, indices, as_given(size_)},
                                      bounds_of_block(block)};
    keep(
        engine_.submit(PlannedTransfer{mode_, by_side(local_ptr, block),
                                       CopyPlan::list(by_side(local, remote), count, size_, size_)},
                       where_));
  }

  Engine& engine_;
  TransferMode mode_;
  const PartDescriptor& part_;
  CallSite where_;
  std::size_t size_ = 0;  // of an element
  std::vector<Request> pending_;
};

}  // namespace detail

Request Engine::submit(const TransferMode& mode, const detail::PartDescriptor& part,
                       const detail::ViewDescriptor& local, CallSite where) {
  const detail::trace::Span span(mode.name, [&] {
    return detail::trace::TraceArgs{.bytes = part.size() * local.element_size};
  });
  return detail::DistributedTransfer(*this, mode, part, where).submit(local);
}

}  // namespace transom

#include "mpi/plan/packing.hpp"

#include "core/copy/combine.hpp"
#include "core/copy/copy.hpp"
#include "core/copy/kernels/kernels.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/plan/box_copies.hpp"

namespace transom::detail::plan {
namespace {

void move(const CopyPlan& plan, Operation operation) {
  operation.is_replace() ? copy_apart(plan) : combine(plan, operation, kernels(), Cold::values);
}

/// One set, or two boxes of the same extents, and where the cells of each are in a message.
struct SetPair {
  std::span<const CellSet> sets;
  std::array<std::uintptr_t, 2> packed;
};

[[gnu::always_inline]] inline void transfer(Direction direction, Role role, const FieldSlice& slice,
                                            const SetPair& pair) {
  const Field& field = slice.field;
  const Operation operation = direction == inward ? field.operation : Operation();
  const CellSet& set = pair.sets.front();
  const auto boxes = [&](std::size_t i) {
    return ends<StridedPtr>(direction, {slice.at(pair.sets[i].start), field.strides},
                            packed_at(pair.packed[i], set.extent, field.cell_bytes()));
  };
  if (set.is_listed) {
    const std::span<const Place> list = field.graph->places(role, set);
    const auto sides = ends(direction, listed_cells(slice, as_indices(list.data())),
                            message_rows(pair.packed[0], list.size(), field.cell_bytes()));
    move(CopyPlan::list(sides, list.size(), field.run, field.view.element_size), operation);
  } else if (!operation.is_replace()) {
    for (std::size_t i = 0; i < pair.sets.size(); ++i)
      combine(plan_box(boxes(i), set.extent, field.run), operation);
  } else if (pair.sets.size() == 2) {
    copy_box_pair(boxes(0), boxes(1), set.extent, field.run);
  } else {
    copy_box(boxes(0), set.extent, field.run);
  }
}

/// The bytes of a set that are packed in the cache at a time, to be streamed from there.
constexpr std::size_t chunk_bytes = 8 * kib;

/// Packs by streaming stores. It cuts a pair that is too large along its slowest axis.
void stream_out(Role role, const FieldSlice& slice, const SetPair& pair) {
  const CellSet& set = pair.sets.front();
  const std::size_t bytes = set.size() * slice.field.run;
  const bool is_one_run =
      !set.is_listed && set.size() == set.extent.back() &&
      (set.size() == 1 || slice.field.strides.back() == as_given(slice.field.run));
  if (is_one_run || bytes <= chunk_bytes) {
    alignas(cache_line) std::array<std::array<std::byte, chunk_bytes>, 2> chunks;
    std::array from{address_of(chunks[0].data()), address_of(chunks[1].data())};
    if (!is_one_run) transfer(outward, role, slice, {pair.sets, from});
    for (std::size_t i = 0; i < pair.sets.size(); ++i) {
      if (is_one_run) from[i] = slice.at(pair.sets[i].start);
      kernels().streaming(to_pointer(pair.packed[i]), to_pointer(from[i]), bytes);
    }
    return;
  }
  std::size_t axis = 0;
  while (axis + 1 < max_grid_axes && set.extent[axis] == 1) ++axis;
  const std::size_t layer_bytes = bytes / set.extent[axis];
  const std::size_t layers = std::max<std::size_t>(chunk_bytes / layer_bytes, 1);
  for (std::size_t first = 0; first < set.extent[axis]; first += layers) {
    std::array parts{set, pair.sets.back()};
    for (CellSet& part : parts) {
      part.start[axis] += first;
      part.extent[axis] = std::min(layers, set.extent[axis] - first);
    }
    const std::size_t done = first * layer_bytes;
    stream_out(
        role, slice,
        {std::span(parts).first(pair.sets.size()), {pair.packed[0] + done, pair.packed[1] + done}});
  }
}

template <class Visit>
void for_each_pair(const Fields& fields, Role role, std::span<std::byte*> messages, Visit visit) {
  for (const Field& field : fields.of(role)) {
    const std::vector<CellSet>& sets = field.graph->sets[role];
    for_each_slice(field, [&](const FieldSlice& slice) {
      const auto packed = [&](const CellSet& set) {
        return address_of(messages[set.peer]) + set.first * field.cell_bytes() + slice.offset;
      };
      for (auto set = sets.begin(); set != sets.end();) {
        const bool is_pair = set + 1 != sets.end() && set[1].extent == set->extent &&
                             !set->is_listed && !set[1].is_listed;
        const auto first = std::exchange(set, set + (is_pair ? 2 : 1));
        visit(slice, SetPair{{first, set}, {packed(*first), packed(set[-1])}});
      }
    });
    for (std::size_t i = 0; i < messages.size(); ++i)
      messages[i] += field.graph->peers[i].cells[role] * field.cell_bytes();
  }
}

void wrap(const FieldSlice& slice) {
  for (const Wrap& one : slice.field.graph->wraps) {
    const auto side = [&](std::size_t which) {
      return Boxes{StridedPtr{slice.at(one.to[which]), slice.field.strides},
                   StridedPtr{slice.at(one.from[which]), slice.field.strides}};
    };
    copy_box_pair(side(0), side(1), one.extent, slice.field.run);
  }
}

}  // namespace

void measure(const Fields& fields, std::span<MessageSizes> sizes) noexcept {
  std::ranges::fill(sizes, MessageSizes{});
  for (const Direction direction : {outward, inward}) {
    const Role role = fields.role(direction);
    for (const Field& field : fields.of(role)) {
      for (std::size_t i = 0; i < sizes.size(); ++i)
        sizes[i][direction] += field.graph->peers[i].cells[role] * field.cell_bytes();
    }
  }
}

void pack(const Fields& fields, std::span<std::byte*> messages, std::span<const Stores> stores) {
  const Role role = fields.role(outward);
  bool has_streamed = false;
  for_each_pair(fields, role, messages, [&](const FieldSlice& slice, const SetPair& pair) {
    // Levels that are apart would each write a part of every line.
    const bool streams = stores[pair.sets.front().peer] == streaming &&
                         stores[pair.sets.back().peer] == streaming && slice.field.levels == 1 &&
                         slice.field.run <= chunk_bytes;
    streams ? stream_out(role, slice, pair) : transfer(outward, role, slice, pair);
    has_streamed = has_streamed || streams;
  });
  if (has_streamed) kernels().end_streaming();
}

void unpack(const Fields& fields, std::span<std::byte*> messages) {
  const Role role = fields.role(inward);
  for_each_pair(fields, role, messages, [&](const FieldSlice& slice, const SetPair& pair) {
    transfer(inward, role, slice, pair);
  });
}

void transfer_local(const Fields& fields) {
  const Role written = fields.role(inward);
  for (std::size_t i = 0; i < fields.of(written).size(); ++i) {
    const Field& to = fields.of(written)[i];
    const Field& from = fields.of(counterpart(written))[i];
    for (const std::array<CellSet, 2>& sets : to.graph->local) {
      if (to.cell_bytes() == 0) break;
      const CopyPlan plan = plan_local({&to, &from}, sets, written);
      &to == &from ? move(plan, to.operation) : copy(plan);  // two arrays may overlap
    }
    for_each_slice(to, wrap);
  }
}

}  // namespace transom::detail::plan

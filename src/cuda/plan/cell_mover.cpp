#include "cuda/plan/cell_mover.hpp"

#include "core/util/arithmetic.hpp"
#include "cuda/stream/kernel/launch.hpp"
#include "mpi/plan/copy_plans.hpp"

#include <algorithm>
#include <bit>

namespace transom::detail::plan {
namespace {

/// The widest word that the field's runs are made of, and aligned to, here and in a message.
std::size_t word_bytes(const Field& field, std::size_t row_bytes) {
  std::size_t bits = gpu::widest_word | field.view.ptr.address | field.run | field.offset |
                     row_bytes | (field.levels > 1 ? magnitude(field.level_stride) : 0);
  for (const std::ptrdiff_t stride : field.strides) bits |= magnitude(stride);
  return std::size_t{1} << std::countr_zero(bits);
}

/// The copy between one level of a set of cells and their places in packed memory.
CopyPlan plan_set(const FieldSlice& slice, Role role, const CellSet& set, Direction direction,
                  std::uintptr_t packed) {
  const Field& field = slice.field;
  const std::size_t pitch = field.cell_bytes();
  const std::uintptr_t first = packed + position_of(*field.graph, role, set) * pitch + slice.offset;
  if (set.is_listed) {
    const IndexList places = as_indices(field.graph->places(role, set).data());
    return CopyPlan::list(
        ends(direction, listed_cells(slice, places), message_rows(first, set.size(), pitch)),
        set.size(), field.run, field.view.element_size);
  }
  return plan_box(ends(direction, StridedPtr{slice.at(set.start), field.strides},
                       packed_at(first, set.extent, pitch)),
                  set.extent, field.run);
}

}  // namespace

CellMover::CellMover(gpu::StreamEngineImpl& engine, const Pattern& pattern,
                     std::span<const Peer> peers)
    : engine_(engine), pattern_(pattern), tables_(engine, pattern, peers) {
  memory_types_.reserve(Fields::reserved_fields);
  described_.reserve(Fields::reserved_fields);
}

void CellMover::locate(const Fields& fields) {
  memory_types_.clear();
  for (const Field& field : fields.all())
    memory_types_.push_back(engine_.locate(pattern_.kind.run.text(), field.view));
}

bool CellMover::has_pageable_field() const {
  return std::ranges::count(memory_types_, gpu::MemoryType::pageable) > 0;
}

bool CellMover::is_pageable(const Fields& fields, const Field& field) const {
  const auto index = static_cast<std::size_t>(&field - fields.all().data());
  return memory_types_[index] == gpu::MemoryType::pageable;
}

void CellMover::pack(gpu::StreamContext& stream, const Fields& fields, gpu::PackCells kernel) {
  const std::size_t blocks = describe(stream, fields, outward, kernel);
  kernel.role = fields.role(outward);
  copy_pageable(stream, fields, outward);
  gpu::launch(kernel, blocks, gpu::block_threads, stream.handle());
}

void CellMover::unpack(gpu::StreamContext& stream, const Fields& fields, gpu::UnpackCells kernel) {
  const std::size_t blocks = describe(stream, fields, inward, kernel);
  gpu::launch(kernel, blocks, gpu::block_threads, stream.handle());
  copy_pageable(stream, fields, inward);
}

std::size_t CellMover::describe(gpu::StreamContext& stream, const Fields& fields,
                                Direction direction, gpu::CellMove& kernel) {
  described_.clear();
  std::size_t most_words = 1;
  std::size_t packed_bytes = 0;
  for (const Field& field : fields.of(fields.role(direction))) {
    gpu::FieldCells& cells = described_.emplace_back(describe(fields, field, direction));
    most_words = std::max(most_words, cells.cells * cells.cell_words);
    if (!cells.is_packed) continue;
    cells.address = packed_bytes;
    packed_bytes += align_up(cells.cells * field.cell_bytes(), gpu::widest_word);
  }
  reserve(packed_, packed_bytes);
  for (gpu::FieldCells& cells : described_) cells.address += cells.is_packed ? packed_.address : 0;

  if (described_.size() <= gpu::CellMove::inline_fields) {
    std::ranges::copy(described_, kernel.fields);
  } else {
    kernel.table = upload_fields(stream, direction);
  }
  kernel.row_bytes = fields.row_bytes();
  kernel.blocks_per_field = static_cast<std::uint32_t>(std::min(
      divide_up(most_words, gpu::block_threads), divide_up(gpu::most_blocks, described_.size())));
  return kernel.blocks_per_field * described_.size();
}

gpu::FieldCells CellMover::describe(const Fields& fields, const Field& field,
                                    Direction direction) const {
  const Role role = fields.role(direction);
  const auto graph = static_cast<std::size_t>(field.graph - pattern_.graphs.data());
  const CellTables::Cells& tables = tables_.of(graph, role);
  const bool is_packed = is_pageable(fields, field);
  const Operation operation = direction == inward && !is_packed ? field.operation : Operation();
  const std::size_t word =
      operation.is_replace() ? word_bytes(field, fields.row_bytes()) : size_of(operation.type);
  gpu::FieldCells cells{.address = field.view.ptr.address,
                        .strides = {},
                        .level_stride = static_cast<std::uint64_t>(field.level_stride),
                        .run_words = field.run / word,
                        .cell_words = field.cell_bytes() / word,
                        .offset = field.offset,
                        .boxes = tables.boxes,
                        .links = tables.links,
                        .cells = total_cells(field.graph->peers, role),
                        .box_count = tables.box_count,
                        .word_bytes = static_cast<std::uint32_t>(word),
                        .update = gpu::update_for(operation),
                        .is_packed = is_packed,
                        .padding = 0};
  std::ranges::transform(field.strides, cells.strides,
                         [](std::ptrdiff_t stride) { return static_cast<std::uint64_t>(stride); });
  return cells;
}

std::uintptr_t CellMover::upload_fields(gpu::StreamContext& stream, Direction direction) {
  static_assert(std::has_unique_object_representations_v<gpu::FieldCells>);
  const std::uintptr_t from = address_of(described_.data());
  const std::string_view contents(to_pointer<char>(from), std::span(described_).size_bytes());
  if (stream.is_capturing()) {
    if (const auto known = captured_tables_.find(contents); known != captured_tables_.end())
      return known->second;
    const std::uintptr_t table = attach(contents.size());
    stream.copy_aside(table, from, contents.size(), destination);
    return captured_tables_.emplace(contents, table).first->second;
  }
  if (contents != in_table_[direction]) {
    reserve(table_[direction], contents.size());
    stream.copy({table_[direction].address, from, contents.size(), 1},
                {gpu::MemoryType::device, gpu::MemoryType::transient});
    in_table_[direction] = contents;
  }
  return table_[direction].address;
}

void CellMover::copy_pageable(gpu::StreamContext& stream, const Fields& fields,
                              Direction direction) const {
  const Role role = fields.role(direction);
  const gpu::MemoryTypes types =
      ends(direction, gpu::MemoryType::pageable, gpu::MemoryType::device);
  const gpu::FieldCells* next = described_.data();
  for (const Field& field : fields.of(role)) {
    const gpu::FieldCells& cells = *next++;
    if (!cells.is_packed) continue;
    for_each_slice(field, [&](const FieldSlice& slice) {
      for (const CellSet& set : field.graph->sets[role]) {
        if (set.size() == 0) continue;
        stream.copy(plan_set(slice, role, set, direction, cells.address), types,
                    direction == inward ? field.operation : Operation());
      }
    });
  }
}

std::uintptr_t CellMover::attach(std::size_t bytes) const {
  gpu::IpcAllocator& allocator = engine_.area()->context(pattern_.kind.run.text()).allocator;
  return allocator.attach(*tables_.memory().block, bytes);
}

void CellMover::reserve(Room& room, std::size_t bytes) const {
  if (bytes <= room.bytes) return;
  const std::size_t larger = std::max(bytes, 2 * room.bytes);
  room = {attach(larger), larger};
}

}  // namespace transom::detail::plan

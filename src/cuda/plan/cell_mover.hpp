#pragma once

#include "cuda/plan/cell_tables.hpp"
#include "mpi/plan/fields.hpp"

#include <map>
#include <string>
#include <vector>

namespace transom::detail::plan {

/// Enqueues the two kernels that pack and unpack a plan's fields. No kernel reaches pageable
/// memory, so the cells of such a field pass through packed scratch memory on the device.
class CellMover {
 public:
  /// Collective.
  CellMover(gpu::StreamEngineImpl& engine, const Pattern& pattern, std::span<const Peer> peers);

  /// Finds out where the fields of this run are. Throws if the engine cannot reach one.
  void locate(const Fields& fields);
  [[nodiscard]] bool has_pageable_field() const;

  /// Call these within the engine's `enqueue`. They fill in the fields of the kernel's argument.
  void pack(gpu::StreamContext& stream, const Fields& fields, gpu::PackCells kernel);
  void unpack(gpu::StreamContext& stream, const Fields& fields, gpu::UnpackCells kernel);

  /// What a graph with these kernels must keep alive.
  [[nodiscard]] const BufferBase& memory() const noexcept { return tables_.memory(); }

 private:
  /// Device memory that grows by moving. The old pieces stay, as queued work may use them.
  struct Room {
    std::uintptr_t address = 0;
    std::size_t bytes = 0;
  };

  /// Fills `described_`, and the part of the argument that is about fields. Returns the blocks.
  std::size_t describe(gpu::StreamContext& stream, const Fields& fields, Direction direction,
                       gpu::CellMove& kernel);
  [[nodiscard]] gpu::FieldCells describe(const Fields& fields, const Field& field,
                                         Direction direction) const;
  [[nodiscard]] std::uintptr_t upload_fields(gpu::StreamContext& stream, Direction direction);
  void copy_pageable(gpu::StreamContext& stream, const Fields& fields, Direction direction) const;

  [[nodiscard]] bool is_pageable(const Fields& fields, const Field& field) const;
  [[nodiscard]] std::uintptr_t attach(std::size_t bytes) const;
  void reserve(Room& room, std::size_t bytes) const;

  gpu::StreamEngineImpl& engine_;
  const Pattern& pattern_;
  CellTables tables_;
  std::vector<gpu::MemoryType> memory_types_;
  std::vector<gpu::FieldCells> described_;
  Room packed_;

  // For more fields than a kernel's argument holds: by Direction, the latest table and what is in
  // it; and the tables that graphs read, by their contents.
  std::array<Room, 2> table_;
  std::array<std::string, 2> in_table_;
  std::map<std::string, std::uintptr_t, std::less<>> captured_tables_;
};

}  // namespace transom::detail::plan

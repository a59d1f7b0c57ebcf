#pragma once

#include "cuda/stream/kernel/cells.hpp"
#include "cuda/stream/kernel/signals.cuh"
#include "cuda/stream/kernel/update.cuh"

namespace transom::detail::gpu {

/// One word of one cell of a field.
template <class Word, class Position>
class CellWord {
 public:
  __device__ CellWord(const FieldCells& field, Position position, Position word)
      : field_(field),
        box_(box_of(field, position)),
        position_(position),
        in_box_(position - static_cast<Position>(box_.position)),
        word_(word) {}

  [[nodiscard]] __device__ const CellBox& box() const { return box_; }
  [[nodiscard]] __device__ Position position() const { return position_; }

  /// The same word of the cell at another position.
  [[nodiscard]] __device__ CellWord of(std::uint64_t position) const {
    return {field_, static_cast<Position>(position), word_};
  }

  [[nodiscard]] __device__ Word& in_field() const {
    if (field_.is_packed)
      return at<Word>(field_.address + (position_ * field_.cell_words + word_) * sizeof(Word));
    const Position level = word_ / static_cast<Position>(field_.run_words);
    const std::uintptr_t address = field_.address + level * field_.level_stride +
                                   (word_ - level * field_.run_words) * sizeof(Word);
    return at<Word>(address + offset_of_cell());
  }

  /// `message` is the address of the peer's message.
  [[nodiscard]] __device__ Word& in_message(std::uintptr_t message) const {
    return at<Word>(message + field_.offset * box_.message_cells +
                    ((box_.in_message + in_box_) * field_.cell_words + word_) * sizeof(Word));
  }

 private:
  __device__ static const CellBox& box_of(const FieldCells& field, Position position) {
    const CellBox* first = &at<const CellBox>(field.boxes, field.box_count);
    for (std::uint32_t count = field.box_count; count > 1; count -= count / 2) {
      if (first[count / 2].position <= position) first += count / 2;
    }
    return *first;
  }

  [[nodiscard]] __device__ std::uint64_t offset_of_cell() const {
    if (box_.places != 0) {
      return at<const std::uint32_t>(box_.places + in_box_ * sizeof(std::uint32_t)) *
             field_.strides[cell_axes - 1];
    }
    std::uint64_t offset = 0;
    Position outer = in_box_;
    for (unsigned axis = cell_axes - 1; axis > 0; --axis) {
      const auto extent = static_cast<Position>(box_.extent[axis]);
      const Position step = outer % extent;
      outer /= extent;
      offset += (box_.start[axis] + step) * field_.strides[axis];
    }
    return offset + (box_.start[0] + outer) * field_.strides[0];
  }

  const FieldCells& field_;
  const CellBox& box_;
  Position position_;
  Position in_box_;
  Position word_;
};

template <class Word, class Position>
__device__ void move_word(const PackCells& pack, std::uint64_t round, const FieldCells& /*field*/,
                          const CellWord<Word, Position>& word) {
  const auto& route = at<const MessageRoute>(pack.routes + word.box().peer * sizeof(MessageRoute));
  word.in_message(route.box + round % 2 * route.to_odd_box +
                  route.start[pack.role] * pack.row_bytes) = word.in_field();
}

template <class Word, class Position>
__device__ void move_word(const UnpackCells& unpack, std::uint64_t round, const FieldCells& field,
                          const CellWord<Word, Position>& word) {
  const auto arrival = [&](const CellWord<Word, Position>& one) {
    return one.in_message(unpack.box + round % 2 * unpack.to_odd_box +
                          one.box().message_start * unpack.row_bytes);
  };
  if constexpr (holds_a_number<Word>) {
    if (field.update.rule != Update::replace) {
      const auto link_at = [&](std::uint64_t position) -> std::uint64_t {
        return field.links == 0 ? 0 : at<const std::uint64_t>(field.links + 8 * position);
      };
      std::uint64_t next = link_at(word.position());
      if ((next & is_later_arrival) != 0) return;
      Word& cell = word.in_field();
      Word value = combine(field.update, cell, arrival(word));
      for (; next != 0; next = link_at(next) & ~is_later_arrival)
        value = combine(field.update, value, arrival(word.of(next)));
      cell = value;
      return;
    }
  }
  word.in_field() = arrival(word);
}

template <class Word, class Position, class Move>
__device__ void move_words(const Move& move, std::uint64_t round, const FieldCells& field) {
  const std::uint64_t words = field.cells * field.cell_words;
  const auto cell_words = static_cast<Position>(field.cell_words);
  for (std::uint64_t i = blockIdx.x % move.blocks_per_field * blockDim.x + threadIdx.x; i < words;
       i += std::uint64_t{move.blocks_per_field} * blockDim.x) {
    const auto word = static_cast<Position>(i);
    move_word(move, round, field,
              CellWord<Word, Position>(field, word / cell_words, word % cell_words));
  }
}

template <class Position, class Move>
__device__ void move_field(const Move& move, std::uint64_t round, const FieldCells& field) {
  switch (field.word_bytes) {
    case 16: return move_words<WideWord, Position>(move, round, field);
    case 8: return move_words<std::uint64_t, Position>(move, round, field);
    case 4: return move_words<std::uint32_t, Position>(move, round, field);
    case 2: return move_words<std::uint16_t, Position>(move, round, field);
    default: return move_words<std::uint8_t, Position>(move, round, field);
  }
}

/// Moves this block's share of one field.
template <class Move>
__device__ void move_cells(const Move& move, std::uint64_t round) {
  const std::uint32_t index = blockIdx.x / move.blocks_per_field;
  const FieldCells field = move.table != 0
                               ? at<const FieldCells>(move.table + index * sizeof(FieldCells))
                               : move.fields[index];
  const bool is_small = field.cells * field.cell_words <= UINT32_MAX;  // for quicker divisions
  is_small ? move_field<std::uint32_t>(move, round, field)
           : move_field<std::uint64_t>(move, round, field);
}

__device__ inline void run(const PackCells& pack) {
  auto& rounds = at<Rounds>(pack.neighbours.rounds);
  const std::uint64_t round = rounds.ended + 1;
  move_cells(pack, round);
  if (blockIdx.x == 0 && threadIdx.x == 0) rounds.begun = round;
  if (pack.neighbours.count == 0) return;

  __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence_system();
    is_last = atomicAdd(as_atomic(rounds.blocks_done), 1) + 1 == gridDim.x;
    if (is_last) store(rounds.blocks_done, 0);
    if (is_last) __threadfence_system();
  }
  if (__syncthreads_or(is_last ? 1 : 0) != 0) signal_neighbours(pack.neighbours, round);
}

__device__ inline void run(const UnpackCells& unpack) {
  auto& rounds = at<Rounds>(unpack.neighbours.rounds);
  const std::uint64_t round = rounds.begun;
  move_cells(unpack, round);
  if (blockIdx.x == 0 && threadIdx.x == 0) rounds.ended = round;
}

}  // namespace transom::detail::gpu

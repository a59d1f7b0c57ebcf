// The operations of a random program on its distributed array and its mailbox, and its reductions.
#include "random/random_area.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace transom::test {

bool RandomArea::access_table() {
  const auto [rows, columns] = table_.extents();
  Box<2> box{{below(rows), below(columns)}};
  box.extent = {1 + below(std::min<std::size_t>(rows - box.start[0], 12)),
                1 + below(std::min<std::size_t>(columns - box.start[1], 12))};
  const auto kind = static_cast<Touch::Kind>(1 + below(3));
  const Op op = kind == Touch::combined ? static_cast<Op>(below(6)) : Op::sum;
  const bool selects = below(2) == 0;
  Positions cells(box.size());
  for (std::size_t i = 0; i < cells.size(); ++i) {
    cells[i] = selects && kind != Touch::written ? below(table_.size())
                                                 : (box.start[0] + i / box.extent[1]) * columns +
                                                       box.start[1] + i % box.extent[1];
  }
  const std::size_t engine = below(flushes_.size());
  if (!table_model_.admit(cells, {kind, op, static_cast<int>(engine), flushes_[engine]}))
    return false;

  const std::vector<Word> values =
      kind == Touch::read ? table_model_.at(cells) : draw_values(cells.size());
  for (std::size_t i = 0; i < cells.size(); ++i) {
    Word& held = table_model_.values[cells[i]];
    held = kind == Touch::combined ? result_of(op, held, values[i]) : values[i];
  }
  const std::size_t how = below(16);
  OwnEngine* const mine = own(engine);
  if (mine == nullptr) return true;
  LocalEnd& end = mine->ends.emplace_back(LocalEnd{values, values, std::move(cells)});
  const auto part = selects ? table_.select(end.positions) : table_.box(box);
  if (kind == Touch::read) std::ranges::fill(end.memory, 0);
  follow_up(kind == Touch::read      ? mine->dma.get(end.memory, part)
            : kind == Touch::written ? mine->dma.put(part, end.memory)
                                     : mine->dma.accumulate(part, end.memory, op),
            end, how);
  return true;
}

/// With a signal, for which the target waits.
void RandomArea::add_complex() {
  const std::size_t engine = below(flushes_.size());
  const auto target = static_cast<int>(below(ranks_));
  const auto part = static_cast<double>(below(1000));
  const std::complex value(part, 1 - part);
  if (OwnEngine* const mine = own(engine)) {
    mine->dma
        .accumulate(complex_sum_.on(target), std::span(&value, 1), Op::sum, from_engine_[engine])
        .wait_source();
  }
  if (target != area_.rank()) return;
  complex_model_ += value;
  engines_[0].dma.wait(from_engine_[engine], ++signals_had_[engine]);
}

void RandomArea::compare_table() {
  ASSERT_EQ(complex_sum_.span()[0], complex_model_);
  const Box<2> own = table_.block(area_.rank());
  for (std::size_t i = 0; i < own.size(); ++i) {
    const std::size_t row = own.start[0] + i / own.extent[1];
    ASSERT_EQ(table_.span()[i],
              table_model_.values[row * table_.extents()[1] + own.start[1] + i % own.extent[1]]);
  }
  table_model_.fence();
}

/// Items count up for each pair of ranks.
void RandomArea::push() {
  const std::size_t from = below(ranks_);
  const std::size_t to = below(ranks_);
  std::vector<Word> items(below(10) == 0 ? below(12'000) : below(20));
  Word& pushed = pushed_[from * ranks_ + to];
  std::iota(items.begin(), items.end(), pushed);
  pushed += std::ssize(items);
  if (from != rank_) return;
  if (items.size() % 2 == 0) return mail_.push(static_cast<int>(to), items);
  for (const Word item : items) mail_.push(static_cast<int>(to), item);
}

void RandomArea::exchange() {
  mail_.exchange([this](int from, std::span<const Word> items) {
    for (const Word item : items) ASSERT_EQ(item, handled_[static_cast<std::size_t>(from)]++);
  });
  for (std::size_t from = 0; from < ranks_; ++from) {
    ASSERT_EQ(handled_[from], pushed_[from * ranks_ + rank_]);
  }
}

void RandomArea::all_reduce() {
  const auto op = static_cast<Op>(below(6));
  const std::size_t count = below(40);
  std::vector<Word> expected = draw_values(count);
  std::vector<Word> values = expected;
  for (std::size_t rank = 1; rank < ranks_; ++rank) {
    const std::vector<Word> given = draw_values(count);
    if (rank == rank_) values = given;
    for (std::size_t i = 0; i < count; ++i) expected[i] = result_of(op, expected[i], given[i]);
  }
  engines_[below(engines_a_rank)].dma.all_reduce(values, op);
  ASSERT_EQ(values, expected);
}

}  // namespace transom::test

#include "random/random_area.hpp"

#include "support/world.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <thread>

namespace transom::test {
namespace {

constexpr std::size_t most_arrays = 5;
/// What lies around the local end of a request, and must stay.
constexpr Word untouched = -7;

std::size_t room_for(const Triple& extents) {
  return (extents[0] + 2) * (extents[1] + 2) * (extents[2] + 2);
}

}  // namespace

RandomArea::RandomArea(Random& random)
    : random_(random),
      is_any_mpi_call_enough_(detail::progress_hook::is_available() ||
                              area_.route((area_.rank() + 1) % area_.size()) <= Route::rma) {
  for (std::size_t i = 0; i < engines_a_rank; ++i) engines_.push_back({Engine(area_)});
  allocate();
}

bool RandomArea::step() {
  const auto perform = [](const std::optional<Access>& access, auto operation) {
    if (access) operation(*access);
    return access.has_value();
  };
  const std::size_t choice = below(240);
  if (choice >= 210) return access_table();
  const bool is_small = below(4) == 0;
  if (choice < 70) {
    return perform(draw_access(is_small, Touch::written), [&](const Access& one) { put(one); });
  }
  if (choice < 120) {
    return perform(draw_access(is_small, Touch::read), [&](const Access& one) { get(one); });
  }
  if (choice < 150) {
    const Op op = below(2) == 0 ? Op::sum : static_cast<Op>(below(6));
    return perform(draw_access(is_small, Touch::combined, op),
                   [&](const Access& one) { accumulate(one, op); });
  }
  if (choice < 175) {
    return perform(draw_access(true, is_small ? Touch::combined : Touch::written),
                   [&](const Access& one) { update(one, !is_small); });
  }
  if (choice < 188) {
    flush(below(flushes_.size()));
  } else if (choice < 192) {
    fail(below(flushes_.size()));
  } else if (choice < 194) {
    reduce_in_plain_mpi();
  } else if (choice < 197) {
    fence();
  } else if (choice >= 208) {
    add_complex();
  } else if (choice >= 204) {
    push();
  } else if (choice >= 202) {
    exchange();
  } else if (choice >= 200) {
    all_reduce();
  } else {
    arrays_.size() > 1 + below(most_arrays) ? drop() : allocate();
  }
  return true;
}

void RandomArea::allocate() {
  const std::size_t most = below(8) == 0 ? 40'000 : 3000;
  const std::size_t even = below(2) == 0 ? 1 + below(most) : 0;
  Array& array = arrays_.emplace_back();
  for (std::size_t rank = 0; rank < ranks_; ++rank) {
    array.parts.emplace_back(even != 0 ? even : below(8) == 0 ? 0 : below(most));
  }
  const std::size_t count = array.parts[rank_].values.size();
  array.is_exposed = below(6) == 0;
  if (array.is_exposed) {
    array.exposed.resize(count);
    array.buffer = area_.expose(array.exposed);
  } else {
    array.buffer = area_.allocate<Word>(count, {.alignment = std::size_t{64} << below(8)});
  }
}

/// Requests on the buffer may still be on their way, which an exposed one has to outlast.
void RandomArea::drop() {
  const auto doomed = std::next(arrays_.begin(), static_cast<long>(below(arrays_.size())));
  if ((random_() >> rank_ % 32) % 2 == 0 && !doomed->is_exposed) doomed->buffer = {};
  dropped_.splice(dropped_.end(), arrays_, doomed);
}

void RandomArea::flush(std::size_t engine) {
  ++flushes_[engine];
  OwnEngine* const mine = own(engine);
  if (mine == nullptr) return;
  if (flushes_[engine] % 3 == 0) {
    for (int rank = 0; rank < area_.size(); ++rank) mine->dma.flush(rank);
  } else {
    mine->dma.flush();
  }
  std::ranges::for_each(std::exchange(mine->ends, {}), compare);
}

/// Other ranks may be waiting for their requests to this one meanwhile.
void RandomArea::reduce_in_plain_mpi() const {
  const auto ranks = static_cast<std::int64_t>(ranks_);
  if (is_any_mpi_call_enough_) {
    ASSERT_EQ(sum_over_ranks(1), ranks);
  }
}

/// After the error, the memory of the engine's requests is the program's again.
void RandomArea::fail(std::size_t engine) {
  OwnEngine* const mine = own(engine);
  if (mine == nullptr) return;
  ASSERT_THROW(mine->dma.notify(area_.size(), from_engine_[engine]), InvalidArgument);
  for (LocalEnd& end : mine->ends) {
    compare(end);
    std::ranges::fill(end.memory, untouched);
    end.expected = end.memory;
  }
}

void RandomArea::fence() {
  const std::size_t fencing = below(engines_a_rank);
  for (std::size_t i = 0; i < engines_a_rank; ++i) {
    if (below(4) == 0) engines_[i].dma = Engine(area_);
  }
  engines_[fencing].dma.fence();
  for (OwnEngine& engine : engines_) std::ranges::for_each(std::exchange(engine.ends, {}), compare);
  for (Array& array : arrays_) {
    ASSERT_TRUE(std::ranges::equal(array.buffer.span(), array.parts[rank_].values));
    for (ModelPart& part : array.parts) part.fence();
  }
  compare_table();
  engines_[fencing].dma.fence();

  dropped_.clear();
  if (below(64) == 0) area_.trim();
}

void RandomArea::put(const Access& access) {
  const std::vector<Word> values = draw_values(access.positions.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    part(access).values[access.positions[i]] = values[i];
  const RandomBox local = draw_local_box(access);
  const bool signals = below(6) == 0;
  const std::size_t how = below(16);

  if (OwnEngine* const mine = own(access.engine)) {
    LocalEnd& end = stage(*mine, access, local, values);
    const auto to = access.box.of(access.array.buffer.on(access.target));
    const auto from = local.of(view(end.memory));
    const Signal signal = from_engine_[access.engine];
    const bool by_value = values.size() == 1 && how % 2 == 0;
    const bool at_once = signals && how % 4 < 2;
    const auto listed = access.array.buffer.on(access.target).select(end.far_positions);
    follow_up(how % 7 == 1
                  ? (at_once ? mine->dma.put(listed, from, signal) : mine->dma.put(listed, from))
              : by_value ? (at_once ? mine->dma.put_value(to, values[0], signal)
                                    : mine->dma.put_value(to, values[0]))
                         : (at_once ? mine->dma.put(to, from, signal) : mine->dma.put(to, from)),
              end, how);
    if (signals && !at_once) mine->dma.notify(access.target, signal);
  }
  if (!signals) return;
  part(access).seal(access.positions);
  if (access.target != area_.rank()) return;
  engines_[how % engines_a_rank].dma.wait(from_engine_[access.engine],
                                          ++signals_had_[access.engine]);
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(access.array.buffer.span()[access.positions[i]], values[i]);
  }
}

void RandomArea::get(const Access& access) {
  const RandomBox local = draw_local_box(access);
  const std::size_t how = below(16);
  OwnEngine* const mine = own(access.engine);
  if (mine == nullptr) return;
  LocalEnd& end = stage(*mine, access, local, part(access).at(access.positions));
  std::ranges::fill(end.memory, untouched);
  const auto from = access.box.of(access.array.buffer.on(access.target));
  const auto listed = access.array.buffer.on(access.target).select(end.far_positions);
  follow_up(how % 7 == 2   ? mine->dma.get(view(end.memory).select(end.positions), listed)
            : how % 7 == 0 ? mine->dma.get(local.of(view(end.memory)), listed)
            : how % 5 == 4 ? mine->dma.get(view(end.memory).select(end.positions), from)
                           : mine->dma.get(local.of(view(end.memory)), from),
            end, how);
}

void RandomArea::accumulate(const Access& access, Op op) {
  const std::vector<Word> values = draw_values(access.positions.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    Word& held = part(access).values[access.positions[i]];
    held = result_of(op, held, values[i]);
  }
  const RandomBox local = draw_local_box(access);
  const std::size_t how = below(16);
  const std::size_t form = below(4);
  OwnEngine* const mine = own(access.engine);
  if (mine == nullptr) return;
  LocalEnd& end = stage(*mine, access, local, values);
  const auto all = access.array.buffer.on(access.target);
  const auto from = local.of(view(end.memory));
  Request request;
  if (form == 0) {
    request = mine->dma.accumulate(all.select(end.far_positions), from, op);
  } else if (form == 1 && values.size() < 200) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      request = mine->dma.accumulate_value(all.slice(access.positions[i], 1), values[i], op);
    }
  } else {
    request = mine->dma.accumulate(access.box.of(all), from, op);
  }
  follow_up(request, end, how);
}

/// What an addition returns is known only if it `is_alone` on its element.
void RandomArea::update(const Access& access, bool is_alone) {
  Word& held = part(access).values[access.positions[0]];
  const Word before = held;
  const Word operand = draw_values(1)[0];
  const bool compares = is_alone && below(2) == 0;
  const Word expected = before + static_cast<Word>(below(2));
  held = !compares ? before + operand : expected == before ? operand : before;

  OwnEngine* const mine = own(access.engine);
  if (mine == nullptr) return;
  const auto element = access.array.buffer.on(access.target).slice(access.positions[0], 1);
  const Word returned = compares ? mine->dma.compare_exchange(element, expected, operand)
                                 : mine->dma.fetch_add(element, operand);
  ASSERT_TRUE(returned == before || !is_alone) << returned << " is not " << before;
}

RandomArea::LocalEnd& RandomArea::stage(OwnEngine& engine, const Access& access,
                                        const RandomBox& box, const std::vector<Word>& values) {
  LocalEnd& end = engine.ends.emplace_back();
  end.positions = box.positions();
  end.far_positions = access.positions;
  end.memory.resize(room_for(access.extents), untouched);
  for (std::size_t i = 0; i < values.size(); ++i) end.memory[end.positions[i]] = values[i];
  end.expected = end.memory;
  return end;
}

/// Now and then completes a request by itself, and spoils its memory.
void RandomArea::follow_up(const Request& request, LocalEnd& end, std::size_t how) {
  if (how > 2) return;
  if (how == 0) request.wait();
  if (how == 1) request.wait_source();
  while (how == 2 && !request.test()) std::this_thread::yield();
  compare(end);
  std::ranges::fill(end.memory, untouched);
  end.expected = end.memory;
}

void RandomArea::compare(const LocalEnd& end) { ASSERT_EQ(end.memory, end.expected); }

std::optional<RandomArea::Access> RandomArea::draw_access(bool one_element, Touch::Kind kind,
                                                          Op op) {
  const std::size_t engine = below(flushes_.size());
  const std::size_t target = below(ranks_);
  Array& array = *std::next(arrays_.begin(), static_cast<long>(below(arrays_.size())));
  ModelPart& model = array.parts[target];
  const Triple extents = one_element      ? Triple{1, 1, 1}
                         : below(40) == 0 ? Triple{1, 1, 1 + below(model.values.size() + 1)}
                                          : random_extents(random_, 12);
  const RandomBox box(random_, extents, model.values.size());
  if (!box.fits()) return std::nullopt;
  Positions positions = box.positions();
  if (!model.admit(positions, {kind, op, static_cast<int>(engine), flushes_[engine]}))
    return std::nullopt;
  return Access{static_cast<int>(target), engine, array, box, std::move(positions), extents};
}

RandomBox RandomArea::draw_local_box(const Access& access) {
  return {random_, access.extents, room_for(access.extents)};
}

std::vector<Word> RandomArea::draw_values(std::size_t count) {
  std::vector<Word> values(count);
  std::iota(values.begin(), values.end(), static_cast<std::int32_t>(random_()) / 2);
  return values;
}

RandomArea::OwnEngine* RandomArea::own(std::size_t engine) {
  return engine / engines_a_rank == rank_ ? &engines_[engine % engines_a_rank] : nullptr;
}

}  // namespace transom::test

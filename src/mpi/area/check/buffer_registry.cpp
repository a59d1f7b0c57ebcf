#include "mpi/area/check/buffer_registry.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <map>
#include <sstream>

namespace transom::detail::checking {
namespace {

/// A dropped buffer is remembered for at least this many further allocations.
constexpr std::uint64_t memory_span = 8192;

}  // namespace

std::string Atlas::Record::title() const {
  if (kind == Kind::heap_reserve) return "the heap";
  if (!name.empty()) return concat("buffer \"", name, "\"");
  return concat("the buffer from ", base_name(where.file), ":", where.line);
}

std::string Atlas::Record::describe(const Spot& first, std::uint64_t bytes) const {
  const std::uint64_t start = first.offset - part(first.rank).offset;
  return concat("bytes ", start, " to ", start + bytes - 1, " of rank ", first.rank, "'s part of ",
                title());
}

std::shared_ptr<const Allocation> Atlas::add(const std::shared_ptr<const Allocation>& buffer,
                                             std::size_t element_size, Kind kind,
                                             const CallSite& where) {
  std::vector<std::uintptr_t> bases;
  for (const int rank : team_.neighbours()) bases.push_back(buffer->direct_base(rank));
  std::shared_ptr<const Allocation> held = buffer;
  if (kind != Kind::heap_reserve) held = {std::make_shared<decltype(held)>(buffer), buffer.get()};

  const std::scoped_lock lock(mutex_);
  if (++added_ % memory_span == 0) forget_the_oldest();
  records_.insert_or_assign(
      buffer.get(),
      Record{held, buffer, added_, kind, buffer->name, where, buffer->window->id(), element_size,
             buffer->parts.empty() ? std::vector{buffer->own} : buffer->parts, std::move(bases)});
  return held;
}

void Atlas::forget_the_oldest() {
  std::erase_if(records_, [](const auto& entry) { return entry.second.was_dropped; });
  for (auto& [owner, record] : records_) record.was_dropped = record.buffer.expired();
}

void Atlas::require_alive(const Author& author, const Place& place,
                          const CopyPlan::Bounds& bounds) const {
  if (place.owner == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(place.owner);
  if (found == records_.end() || !found->second.buffer.expired()) return;
  const Record& record = found->second;
  throw CheckError(
      concat(author.text(), " uses a view of ",
             bounds.low == bounds.high
                 ? record.title()
                 : record.describe(spot_of(record, place, bounds.low), bounds.high - bounds.low),
             ", which this rank has dropped. Keep a buffer for as long as its views"));
}

Spot Atlas::spot_of(const Record& record, const Place& place, std::uintptr_t address) const {
  const std::uintptr_t base =
      place.direct != nullptr ? record.bases[team_.neighbour_index(place.rank).value()] : 0;
  return {place.rank, record.window, address - base};
}

Spot Atlas::spot_of(const Place& place, std::uintptr_t address) const {
  if (place.owner != nullptr) {
    const auto& buffer = static_cast<const Allocation&>(*place.owner);
    return {place.rank, buffer.window->id(),
            address - (place.direct != nullptr ? buffer.direct_base(place.rank) : 0)};
  }
  // It may be a buffer's span, or exposed.
  Spot spot{team_.rank(), Spot::no_window, address};
  pool_.for_each_window([&](const Window& window) {
    const std::uint64_t offset = address - window.base();
    if (window.holds(offset, 1)) spot = {team_.rank(), window.id(), offset};
  });
  return spot;
}

std::string Atlas::describe(const Spot& first, std::uint64_t bytes) const {
  if (first.window == Spot::no_window) {
    std::ostringstream text;
    text << bytes << " bytes of rank " << first.rank << "'s own memory at 0x" << std::hex
         << first.offset;
    return text.str();
  }
  const std::scoped_lock lock(mutex_);
  const Record* latest = nullptr;
  for (const auto& [owner, record] : records_) {
    const Part& part = record.part(first.rank);
    if (record.window == first.window &&
        first.offset - part.offset < part.count * record.element_size &&
        (record.kind != Kind::of_this_rank || first.rank == team_.rank()) &&
        (latest == nullptr || record.serial > latest->serial)) {
      latest = &record;
    }
  }
  return latest != nullptr ? latest->describe(first, bytes)
                           : concat(bytes, " bytes of a buffer of rank ", first.rank, "'s");
}

std::vector<std::string> Atlas::list_alive() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::uint64_t, const Record*> alive;
  for (const auto& [owner, record] : records_) {
    if (record.kind != Kind::heap_reserve && !record.buffer.expired())
      alive[record.serial] = &record;
  }
  std::vector<std::string> sentences;
  for (const auto& [serial, record] : alive) {
    const std::size_t bytes = record->part(team_.rank()).count * record->element_size;
    sentences.push_back(concat(record->title(), ", ", bytes, " bytes from ",
                               Author(team_.rank(), 0, "allocation", record->where).text(),
                               ", is still alive at close(). Drop it first"));
  }
  return sentences;
}

}  // namespace transom::detail::checking

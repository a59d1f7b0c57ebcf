#include "mpi/area/check/buffer_registry.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <map>
#include <sstream>

namespace transom::detail::checking {
namespace {

/// A freed buffer is remembered for at least this many further allocations.
constexpr std::uint64_t history_length = 8192;

}  // namespace

std::string BufferRegistry::Record::title() const {
  if (kind == Kind::heap_reserve) return "the heap";
  if (!name.empty()) return concat("buffer \"", name, "\"");
  if (where.line == 0) return "a buffer without a name";
  return concat("the buffer from ", base_name(where.file), ":", where.line);
}

std::string BufferRegistry::Record::describe(const Location& first, std::uint64_t bytes) const {
  const std::uint64_t start = first.offset - part(first.rank).offset;
  return concat("bytes ", start, " to ", start + bytes - 1, " of rank ", first.rank, "'s part of ",
                title());
}

std::shared_ptr<const Allocation> BufferRegistry::add(
    const std::shared_ptr<const Allocation>& buffer, std::size_t element_size, Kind kind,
    const CallSite& where) {
  std::vector<std::uintptr_t> bases;
  for (const int rank : team_.node_ranks()) bases.push_back(buffer->direct_base(rank));
  std::shared_ptr<const Allocation> held = buffer;
  if (kind != Kind::heap_reserve) held = {std::make_shared<decltype(held)>(buffer), buffer.get()};

  const std::scoped_lock lock(mutex_);
  if (++added_ % history_length == 0) {
    std::erase_if(records_, [](const auto& entry) { return entry.second.was_freed; });
    for (auto& [key, record] : records_) record.was_freed = record.buffer.expired();
  }
  records_.insert_or_assign(
      buffer.get(),
      Record{held, buffer, added_, kind, buffer->name, where, buffer->window->id(), element_size,
             buffer->parts.empty() ? std::vector{buffer->own} : buffer->parts, std::move(bases)});
  return held;
}

void BufferRegistry::require_alive(const Caller& caller, const GlobalPtr& ptr,
                                   const CopyPlan::Bounds& bounds) const {
  if (ptr.buffer == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(ptr.buffer);
  if (found == records_.end() || !found->second.buffer.expired()) return;
  const Record& record = found->second;
  const std::uintptr_t base =
      ptr.direct != nullptr ? record.bases[team_.node_rank_of(ptr.rank).value()] : 0;
  const Location first{ptr.rank, record.window, bounds.low - base};
  const std::size_t bytes = bounds.high - bounds.low;
  throw CheckError(concat(caller.text(), " uses a view of ",
                          bytes == 0 ? record.title() : record.describe(first, bytes),
                          ", which this rank has freed. Keep a buffer for as long as its views"));
}

Location BufferRegistry::location_of(const GlobalPtr& ptr, std::uintptr_t address) const {
  if (ptr.buffer != nullptr) {
    const auto& buffer = static_cast<const Allocation&>(*ptr.buffer);
    return {ptr.rank, buffer.window->id(),
            address - (ptr.direct != nullptr ? buffer.direct_base(ptr.rank) : 0)};
  }
  // A plain pointer may still point into a window: at a buffer's span, or at an exposed array.
  Location location{team_.rank(), Location::no_window, address};
  pool_.for_each_window([&](const Window& window) {
    const std::uint64_t offset = address - window.base();
    if (window.holds(offset, 1)) location = {team_.rank(), window.id(), offset};
  });
  return location;
}

std::string BufferRegistry::describe(const Location& first, std::uint64_t bytes) const {
  if (first.window == Location::no_window) {
    std::ostringstream text;
    text << bytes << " bytes of rank " << first.rank << "'s own memory at 0x" << std::hex
         << first.offset;
    return text.str();
  }
  const std::scoped_lock lock(mutex_);
  const Record* latest = nullptr;
  for (const auto& [buffer, record] : records_) {
    const RankExtent& part = record.part(first.rank);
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

std::vector<std::string> BufferRegistry::list_alive() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::uint64_t, const Record*> alive;
  for (const auto& [buffer, record] : records_) {
    if (record.kind != Kind::heap_reserve && !record.buffer.expired())
      alive[record.serial] = &record;
  }
  std::vector<std::string> sentences;
  for (const auto& [serial, record] : alive) {
    const std::size_t bytes = record->part(team_.rank()).count * record->element_size;
    sentences.push_back(concat(record->title(), ", ", bytes, " bytes from ",
                               Caller(team_.rank(), 0, "allocation", record->where).text(),
                               ", is still alive at close(). Free it first"));
  }
  return sentences;
}

}  // namespace transom::detail::checking

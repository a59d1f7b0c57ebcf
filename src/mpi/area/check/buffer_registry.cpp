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

std::string BufferRegistry::Record::title() const {
  if (kind == Kind::heap_reserve) return "the heap";
  if (!name.empty()) return concat("buffer \"", name, "\"");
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
  if (++added_ % memory_span == 0) forget_the_oldest();
  records_.insert_or_assign(
      buffer.get(),
      Record{held, buffer, added_, kind, buffer->name, where, buffer->window->id(), element_size,
             buffer->parts.empty() ? std::vector{buffer->own} : buffer->parts, std::move(bases)});
  return held;
}

void BufferRegistry::forget_the_oldest() {
  std::erase_if(records_, [](const auto& entry) { return entry.second.was_dropped; });
  for (auto& [buffer, record] : records_) record.was_dropped = record.buffer.expired();
}

void BufferRegistry::require_alive(const Caller& caller, const GlobalPtr& ptr,
                                   const CopyPlan::Bounds& bounds) const {
  if (ptr.buffer == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(ptr.buffer);
  if (found == records_.end() || !found->second.buffer.expired()) return;
  const Record& record = found->second;
  throw CheckError(
      concat(caller.text(), " uses a view of ",
             bounds.low == bounds.high
                 ? record.title()
                 : record.describe(location_of(record, ptr, bounds.low), bounds.high - bounds.low),
             ", which this rank has dropped. Keep a buffer for as long as its views"));
}

Location BufferRegistry::location_of(const Record& record, const GlobalPtr& ptr,
                                     std::uintptr_t address) const {
  const std::uintptr_t base =
      ptr.direct != nullptr ? record.bases[team_.node_rank_of(ptr.rank).value()] : 0;
  return {ptr.rank, record.window, address - base};
}

Location BufferRegistry::location_of(const GlobalPtr& ptr, std::uintptr_t address) const {
  if (ptr.buffer != nullptr) {
    const auto& buffer = static_cast<const Allocation&>(*ptr.buffer);
    return {ptr.rank, buffer.window->id(),
            address - (ptr.direct != nullptr ? buffer.direct_base(ptr.rank) : 0)};
  }
  // It may be a buffer's span, or exposed.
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
                               ", is still alive at close(). Drop it first"));
  }
  return sentences;
}

}  // namespace transom::detail::checking

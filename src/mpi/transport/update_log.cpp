#include "mpi/transport/update_log.hpp"

#include "mpi/runtime/threads.hpp"
#include "mpi/transport/owner_sort.hpp"

#include <exception>
#include <vector>

namespace transom::detail {
namespace {

constexpr std::size_t most_updates = 4096;

/// So many make one record on any route, which a channel either takes or does not.
constexpr std::size_t most_in_request = 128;

template <class Visit>
void with_size(std::size_t bytes, Visit visit) {
  if (bytes == 4) return visit(std::integral_constant<std::size_t, 4>());
  if (bytes == 8) return visit(std::integral_constant<std::size_t, 8>());
  visit(std::integral_constant<std::size_t, 16>());
}

}  // namespace

void UpdateLog::open(UpdateCursor& cursor, const Allocation& buffer, Operation operation,
                     std::size_t element_size) {
  if (!has_process_barrier()) return;
  std::size_t bytes = 0;
  with_size(element_size, [&](auto size) { bytes = most_updates * sizeof(LoggedUpdate<size>); });
  const std::span room(updates_.extend(bytes), bytes);
  updates_.truncate(0);
  refs_.add(&buffer);
  buffer_ = &buffer;
  operation_ = operation;
  element_size_ = element_size;
  cursor_ = &cursor;
  cursor.open(UpdateCursor::key_of(operation, element_size), buffer, room, request(0, ++sequence_));
}

void UpdateLog::close() noexcept {
  if (cursor_ != nullptr) keep_until(cursor_->close());
}

void UpdateLog::interrupt() {
  if (cursor_ != nullptr) keep_until(cursor_->interrupt());
}

void UpdateLog::submit() {
  close();
  if (updates_.size() != 0) {
    with_size(element_size_, [this](auto bytes) { this->sort_and_submit<bytes>(); });
  }
  refs_.clear();
}

template <std::size_t Bytes>
void UpdateLog::sort_and_submit() {
  using Update = LoggedUpdate<Bytes>;
  using Value = std::array<std::byte, Bytes>;
  using Sort = OwnerSort<std::uintptr_t, Value>;
  const Update* const updates = to_pointer<Update>(address_of(updates_.data()));
  const Sort sort(scratch_, team_.size(), team_.rank(), updates_.size() / sizeof(Update));

  // These calls have returned long ago, so a Timeout must not lose any of them.
  std::exception_ptr failure;
  ByteBuffer left;
  sort.run(
      [updates](std::size_t i) {
        const Update& one = updates[i];
        return typename Sort::Entry{static_cast<unsigned>(one.rank), one.address, one.value};
      },
      [&](int rank, std::span<const std::uintptr_t> addresses, std::span<const Value> values) {
        std::size_t submitted = 0;
        try {
          if (!failure) submit_to(rank, addresses, values.front().data(), submitted);
        } catch (...) {
          failure = std::current_exception();
        }
        for (std::size_t i = submitted; i < values.size(); ++i) {
          left.append(Update{addresses[i], values[i], rank});
        }
      });
  updates_.truncate(0);
  if (!failure) return;
  updates_ = std::move(left);
  std::rethrow_exception(failure);
}

void UpdateLog::submit_to(int rank, std::span<const std::uintptr_t> addresses,
                          const std::byte* values, std::size_t& submitted) {
  const GlobalPtr part = buffer_->ptr(rank);
  const RemoteBuffer target = remote_of(part);
  const TransferMode mode{"accumulate_value", TransferKind::put, true, operation_};
  const std::size_t size = element_size_;
  const auto submit_by = [&](Channel& channel, std::uintptr_t origin, IndexList indices,
                             std::size_t count) {
    const CopyPlan::Bounds bounds{part.address,
                                  part.address + buffer_->part(rank).count * buffer_->element_size};
    const CopyPlan plan =
        CopyPlan::list({{{{origin, indices, 1}, bounds},
                         CopyPlan::packed(values + submitted * size, count, size)}},
                       count, size, size);
    const SequenceNumber sequence = channel.submit({mode, plan, target, nullptr});
    submitted += count;
    return sequence;
  };
  if (buffer_->window->atomics_route(part, team_) == Route::shared) {
    submit_by(direct_, 0, as_index_list(addresses), addresses.size());
    return;
  }
  const std::scoped_lock lock(remote_);
  while (submitted < addresses.size()) {
    std::array<std::uintptr_t, most_in_request> offsets;
    const std::size_t count = std::min(offsets.size(), addresses.size() - submitted);
    for (std::size_t i = 0; i < count; ++i) offsets[i] = addresses[submitted + i] - part.address;
    const SequenceNumber sequence =
        submit_by(remote_, part.address, as_index_list(std::span(offsets).first(count)), count);
    submitted_.find_or_add(rank).latest = remote_.request(rank, sequence);
  }
}

bool UpdateLog::test(int rank, SequenceNumber sequence) {
  if (sequence == sequence_) submit();
  Submitted* const requests = submitted_.find(rank);
  if (requests == nullptr) return true;
  if (requests->tested_through < sequence) {
    requests->tested = requests->latest;
    requests->tested_through = sequence;
  }
  return requests->tested.test();
}

void UpdateLog::wait(int rank, SequenceNumber sequence) {
  if (sequence == sequence_) submit();
  if (const Submitted* const requests = submitted_.find(rank)) requests->latest.wait();
}

}  // namespace transom::detail

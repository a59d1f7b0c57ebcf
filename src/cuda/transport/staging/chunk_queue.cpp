#include "cuda/transport/staging/chunk_queue.hpp"

#include "mpi/runtime/handles.hpp"

namespace transom::detail::gpu {
namespace {

/// A count that opens every gate. Gates compare cyclically, so the largest number would not.
constexpr std::uint64_t wide_open = std::uint64_t{1} << 62U;

}  // namespace

void ChunkQueue::push(std::span<std::byte> memory, std::uint64_t needs_ready) {
  const std::scoped_lock lock(mutex_);
  chunks_.push_back({memory, needs_ready});
  ++pushed_;
}

bool ChunkQueue::advance() {
  if (is_idle()) return false;
  const std::scoped_lock lock(mutex_);
  const std::uint64_t before = started_ + finished_;
  while (started_ < pushed_ && try_start(chunks_[started_ - finished_])) ++started_;
  for (; finished_ < started_ && try_finish(chunks_.front()); ++finished_) chunks_.pop_front();
  if (counts_ != nullptr) counts_->done = errors_.has_failed() ? wide_open : finished_.load();
  return started_ + finished_ != before;
}

void ChunkQueue::fail_if_still_for(std::chrono::nanoseconds timeout) {
  if (is_idle()) return last_seen_.reset();
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(last_seen_, finished_.load()) != finished_) still_since_ = now;
  if (now - still_since_ <= timeout) return;
  errors_.fail_here(concat("a staged chunk ", role_ == Role::sends ? "to" : "from", " rank ",
                           peer_.rank, " has not moved for the gate_timeout of ",
                           duration_text(timeout)));
}

bool ChunkQueue::try_start(Chunk& chunk) {
  std::span<std::byte> memory = chunk.memory;
  if (!errors_.has_failed()) {
    if (counts_->ready < chunk.needs_ready) return false;
  } else if (role_ == Role::sends) {
    memory = {};
  } else {
    if (finished_ < started_) return false;
    discarded_.truncate(0);
    memory = {discarded_.extend(memory.size()), memory.size()};
  }
  role_ == Role::sends ? start_send(memory, peer_, chunk.request)
                       : start_receive(memory, peer_, chunk.request);
  return true;
}

bool ChunkQueue::try_finish(Chunk& chunk) {
  int done = 0;
  MPI_Status status{};
  TRANSOM_MPI(MPI_Test, &chunk.request, &done, &status);
  if (done == 0 || role_ == Role::sends) return done != 0;
  int bytes = 0;
  TRANSOM_MPI(MPI_Get_count, &status, MPI_BYTE, &bytes);
  if (bytes == 0) errors_.fail_on(peer_.rank, "its data did not come");
  return true;
}

}  // namespace transom::detail::gpu

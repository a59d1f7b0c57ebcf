#include "mpi/transport/rma/pending_ops.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/datatypes.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail::rma {
namespace {

/// With fewer puts than this, a datatype costs more than it saves.
constexpr std::size_t fewest_in_scatter = 4;

}  // namespace

void PendingOps::Scatter::add(std::size_t offset, std::span<const std::byte> bytes) {
  if (lengths.empty() || displacements.back() + lengths.back() != static_cast<MPI_Aint>(offset)) {
    displacements.push_back(static_cast<MPI_Aint>(offset));
    lengths.push_back(0);
  }
  lengths.back() += static_cast<int>(bytes.size());
  std::ranges::copy(bytes, data.extend(bytes.size()));
}

void PendingOps::move(const Window& window, std::uintptr_t offset, const Batch::Rendezvous& local) {
  if (!touch(window, local.memory.size())) return;
  make_room(1);
  const auto bytes = static_cast<int>(local.memory.size());
  const MPI_Aint at = RmaTarget{window, rank_}.at(offset);
  may_linger_ = may_linger_ || local.incoming || local.memory.size() > kib;
  if (local.incoming) {
    TRANSOM_MPI(MPI_Get, local.memory.data(), bytes, MPI_BYTE, rank_, at, bytes, MPI_BYTE,
                window.handle());
  } else {
    TRANSOM_MPI(MPI_Put, local.memory.data(), bytes, MPI_BYTE, rank_, at, bytes, MPI_BYTE,
                window.handle());
  }
}

std::size_t PendingOps::replay(Batch&& batch, const WindowPool& pool) {
  buffers.take_from(batch.remote_buffers);
  Staged& staged = staged_.emplace_back(Staged{std::move(batch), {}, {}});
  staged.reply.extend(staged.batch.reply_bytes);  // all the room now, so that it never moves
  staged.reply.truncate(0);

  std::size_t requests = 0;
  Scatter scatter;
  const Window* window = nullptr;
  wire::Command command;
  for (wire::Reader reader(staged.batch.records()); !reader.at_end(); ++requests) {
    const wire::Record& record = command.record;
    const bool is_sound = reader.read(command);
    if (is_sound && (window == nullptr || window->id() != record.window)) {
      window = pool.window(record.window);
    }
    if (!is_sound || window == nullptr) {
      throw Error(concat("a request to rank ", rank_, " names memory that is gone"));
    }
    if (!touch(*window, record.bytes)) {
      if (record.kind == wire::Kind::get) {
        staged.holes.push_back(staged.reply.size());
        staged.reply.extend(record.bytes);
      }
      continue;
    }
    const auto add = [&](std::size_t offset, const std::byte* data) {
      if (scatter.window != window || scatter.lengths.size() == faults_.most_runs)
        issue(scatter, staged);
      scatter.window = window;
      scatter.add(offset, {data, command.run});
    };
    if (record.kind == wire::Kind::scatter) {
      command.for_each_scattered(add);
    } else if (record.kind == wire::Kind::put && record.dimensions == 0) {
      add(record.offset, command.data);
    } else {
      issue(*window, command, staged);
    }
  }
  issue(scatter, staged);
  return requests;
}

void PendingOps::issue(const Window& window, const wire::Command& command, Staged& staged) {
  const RmaTarget target{window, rank_};
  const wire::Kind kind = command.record.kind;
  const Side remote = kind == wire::Kind::get ? source : destination;
  const std::byte* const packed =
      remote == source ? staged.reply.extend(command.record.bytes) : command.data;
  command.plan(0, packed).for_each_piece(
      faults_.most_runs * command.run, [&](const CopyPlan& piece) {
        make_room(piece.bytes() / piece.run());
        if (kind == wire::Kind::accumulate) {
          return accumulate_by_mpi(target, piece, command.operation.type, command.operation.op);
        }
        const MpiLayout there(piece, remote, MPI_BYTE, 1);
        std::byte* const here = to_pointer(piece.start(opposite(remote)).origin);
        const auto bytes = static_cast<int>(piece.bytes());
        const MPI_Aint at = target.at(piece.start(remote).origin);
        if (remote == source) {
          may_linger_ = true;
          TRANSOM_MPI(MPI_Get, here, bytes, MPI_BYTE, rank_, at, there.count(), there.type(),
                      window.handle());
        } else {
          TRANSOM_MPI(MPI_Put, here, bytes, MPI_BYTE, rank_, at, there.count(), there.type(),
                      window.handle());
        }
      });
}

void PendingOps::issue(Scatter& scatter, Staged& staged) {
  if (scatter.window == nullptr) return;
  const ByteBuffer& data = staged.packed.emplace_back(std::move(scatter.data));
  if (scatter.lengths.size() < fewest_in_scatter) {
    std::byte* next = data.data();
    for (std::size_t i = 0; i < scatter.lengths.size(); next += scatter.lengths[i++]) {
      move(*scatter.window, static_cast<std::uintptr_t>(scatter.displacements[i]),
           {{next, static_cast<std::size_t>(scatter.lengths[i])}, false});
    }
  } else {
    make_room(scatter.lengths.size());
    Datatype remote;
    TRANSOM_MPI(MPI_Type_create_hindexed, static_cast<int>(scatter.lengths.size()),
                scatter.lengths.data(), scatter.displacements.data(), MPI_BYTE, remote.out());
    TRANSOM_MPI(MPI_Type_commit, remote.out());
    TRANSOM_MPI(MPI_Put, data.data(), static_cast<int>(data.size()), MPI_BYTE, rank_,
                (RmaTarget{*scatter.window, rank_}.at(0)), 1, remote.get(),
                scatter.window->handle());
  }
  scatter = {};
}

void PendingOps::make_room(std::size_t runs) {
  if (unflushed_runs_ + runs > 2 * faults_.most_runs) flush();
  unflushed_runs_ += runs;
}

/// Returns false if the request must not be made.
bool PendingOps::touch(const Window& window, std::size_t bytes) {
  faults_ = window.faults();
  if (window.dynamic() != nullptr) {
    dynamic_ = window.dynamic();
    if (std::ranges::count(entered_, window.id()) == 0) {
      entered_.push_back(window.id());
      if (!dynamic_->enter(rank_, window.id())) revoked_.push_back(window.id());
    }
    if (std::ranges::count(revoked_, window.id()) == 0) return true;
    error_.note(rank_, wire::describe_late(bytes));
    return false;
  }
  const Window::WeakRef weak_ref = probed_ = window.weak_ref();
  const auto is_same = [&](const Window::WeakRef& known) {
    return !known.owner_before(weak_ref) && !weak_ref.owner_before(known);
  };
  if (std::ranges::none_of(windows_, is_same)) windows_.push_back(weak_ref);
  return true;
}

void PendingOps::flush() {
  unflushed_runs_ = 0;
  const auto probed = probed_.lock();
  prepare_to_flush(team_, {rank_, probed ? probed->get() : MPI_WIN_NULL});
  flush_each(MPI_Win_flush, "MPI_Win_flush");
  if (dynamic_ != nullptr) dynamic_->flush(rank_);
  may_linger_ = false;
}

void PendingOps::complete_locally() {
  if (faults_.has_unsafe_local_flush && may_linger_) return complete_remote();
  const auto probed = team_.wait_policy().timeout ? probed_.lock() : nullptr;
  prepare_to_flush(team_, {rank_, probed ? probed->get() : MPI_WIN_NULL});
  flush_each(MPI_Win_flush_local, "MPI_Win_flush_local");
  deliver();
}

void PendingOps::flush_each(int (*call)(int, MPI_Win), const char* name) {
  for (const Window::WeakRef& weak_ref : windows_) {
    if (const auto window = weak_ref.lock()) check((MpiCall(), call(rank_, window->get())), name);
  }
}

void PendingOps::complete_remote() {
  flush();
  if (dynamic_ != nullptr)
    std::exchange(dynamic_, nullptr)->leave(rank_, std::exchange(entered_, {}));
  deliver();
}

void PendingOps::deliver() {
  if (probe) std::exchange(probe, nullptr)->finish(team_);
  for (const Staged& staged : staged_) staged.batch.deliver(staged.reply.data(), staged.holes);
  staged_.clear();
}

}  // namespace transom::detail::rma

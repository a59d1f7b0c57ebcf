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

/// The interpreter's target, whose primitives are one-sided calls. It gathers the contiguous puts
/// to one window into one call.
class PendingOps::Calls {
 public:
  Calls(PendingOps& ops, const WindowPool& pool, Staged& staged)
      : ops_(ops), pool_(pool), staged_(staged) {}

  bool admit(const wire::Command& command) {
    if (window_ == nullptr || window_->id() != command.record.window) {
      window_ = pool_.window(command.record.window);
    }
    is_open_ = window_ != nullptr && ops_.touch(*window_, command.request_bytes());
    if (command.record.kind >= wire::Kind::rendezvous_put) ++rendezvous_seen_;
    return window_ != nullptr;
  }

  [[nodiscard]] std::optional<std::uintptr_t> locate(const wire::Command& /*command*/,
                                                     std::size_t /*offset*/,
                                                     std::size_t /*bytes*/) const {
    return is_open_ ? std::optional<std::uintptr_t>(0) : std::nullopt;
  }

  void put(const wire::Command& command, std::uintptr_t offset, std::span<const std::byte> data) {
    // A lone put goes straight from the batch, as there is nothing to gather it with.
    const bool is_whole_record = command.record.bytes <= sizeof(std::uint32_t) + data.size();
    if (is_whole_record && command.encoded.size() == staged_.batch.records().size()) {
      return ops_.move(*window_, offset,
                       {{to_pointer(address_of(data.data())), data.size()}, false});
    }
    if (gathered_for_ != window_ || lengths_.size() == ops_.faults_.most_runs) issue_gathered();
    gathered_for_ = window_;
    if (lengths_.empty() ||
        displacements_.back() + lengths_.back() != static_cast<MPI_Aint>(offset)) {
      displacements_.push_back(static_cast<MPI_Aint>(offset));
      lengths_.push_back(0);
    }
    lengths_.back() += static_cast<int>(data.size());
    std::ranges::copy(data, data_.extend(data.size()));
  }

  void get(const wire::Command& /*command*/, std::uintptr_t offset, std::span<std::byte> data) {
    ops_.move(*window_, offset, {data, true});
  }

  void copy(const wire::Command& command, const CopyPlan& plan) {
    const Side remote = command.remote();
    for_each_call(plan, [&](const CopyPlan& piece) {
      const MpiLayout layout(piece, remote, MPI_BYTE, 1);
      const std::span local(to_pointer(piece.start(opposite(remote)).origin), piece.bytes());
      if (remote == source) ops_.may_linger_ = true;
      ops_.issue(*window_, piece.start(remote).origin, {local, remote == source}, layout.count(),
                 layout.type());
    });
  }

  /// Atomics that fetch, and handlers, do not come here.
  void execute(const wire::Command& command, std::uintptr_t base, wire::Reply& /*reply*/) {
    const wire::Record& record = command.record;
    if (record.kind >= wire::Kind::rendezvous_put) {
      return ops_.move(*window_, record.offset, staged_.batch.rendezvous[rendezvous_seen_ - 1]);
    }
    if (record.kind == wire::Kind::signal) {
      issue_gathered();
      if (ops_.unflushed_runs_ != 0) ops_.flush();
      ops_.make_room(1);
      return raise({*window_, ops_.rank_}, record.offset);
    }
    for_each_call(command.plan(base, command.data), [&](const CopyPlan& piece) {
      accumulate_by_mpi({*window_, ops_.rank_}, piece, command.arithmetic.operation);
    });
  }

  void issue_gathered() {
    const Window* const window = std::exchange(gathered_for_, nullptr);
    if (window == nullptr) return;
    const ByteBuffer& data = staged_.packed.emplace_back(std::move(data_));
    if (lengths_.size() < fewest_in_scatter) {
      std::byte* next = data.data();
      for (std::size_t i = 0; i < lengths_.size(); next += lengths_[i++]) {
        ops_.move(*window, static_cast<std::uintptr_t>(displacements_[i]),
                  {{next, static_cast<std::size_t>(lengths_[i])}, false});
      }
    } else {
      ops_.make_room(lengths_.size());
      Datatype remote;
      TRANSOM_MPI(MPI_Type_create_hindexed, static_cast<int>(lengths_.size()), lengths_.data(),
                  displacements_.data(), MPI_BYTE, remote.out());
      TRANSOM_MPI(MPI_Type_commit, remote.out());
      ops_.issue(*window, 0, {data.span(), false}, 1, remote.get());
    }
    displacements_.clear();
    lengths_.clear();
  }

 private:
  template <class Call>
  void for_each_call(const CopyPlan& plan, Call call) {
    plan.for_each_piece(ops_.faults_.most_runs * plan.run(), [&](const CopyPlan& piece) {
      ops_.make_room(piece.bytes() / piece.run());
      call(piece);
    });
  }

  PendingOps& ops_;
  const WindowPool& pool_;
  Staged& staged_;
  const Window* window_ = nullptr;  // of the current record
  bool is_open_ = false;            // false for an exposed array that has been freed

  std::size_t rendezvous_seen_ = 0;

  const Window* gathered_for_ = nullptr;
  std::vector<MPI_Aint> displacements_;
  std::vector<int> lengths_;
  ByteBuffer data_;
};

void PendingOps::move(const Window& window, std::uintptr_t offset, const Batch::Rendezvous& local) {
  if (!touch(window, local.memory.size())) return;
  make_room(1);
  may_linger_ = may_linger_ || local.incoming || local.memory.size() > kib;
  issue(window, offset, local, static_cast<int>(local.memory.size()), MPI_BYTE);
}

void PendingOps::raise(const RmaTarget& target, std::uintptr_t counter) {
  static constexpr std::uint64_t one = 1;
  TRANSOM_MPI(MPI_Accumulate, &one, 1, MPI_UINT64_T, target.rank,
              target.at(counter + offsetof(SignalWords, by_mpi)), 1, MPI_UINT64_T, MPI_SUM,
              target.window.handle());
}

/// Makes one put or get. `count` and `type` describe its remote side.
void PendingOps::issue(const Window& window, std::uintptr_t offset, const Batch::Rendezvous& local,
                       int count, MPI_Datatype type) const {
  std::byte* const data = local.memory.data();
  const auto bytes = static_cast<int>(local.memory.size());
  const MPI_Aint at = RmaTarget{window, rank_}.at(offset);
  if (local.incoming) {
    TRANSOM_MPI(MPI_Get, data, bytes, MPI_BYTE, rank_, at, count, type, window.handle());
  } else {
    TRANSOM_MPI(MPI_Put, data, bytes, MPI_BYTE, rank_, at, count, type, window.handle());
  }
}

std::size_t PendingOps::replay(Batch&& batch, const WindowPool& pool) {
  buffers.take_from(batch.remote_buffers);
  Staged& staged = staged_.emplace_back(Staged{std::move(batch)});
  // The reply gets all its room now, so that it never moves.
  staged.reply.data.extend(staged.batch.deliveries.bytes());
  staged.reply.data.truncate(0);

  Calls calls(*this, pool, staged);
  const wire::Interpreted done = interpret(staged.batch.records(), calls, staged.reply);
  if (done.bytes != staged.batch.records().size()) {
    throw Error(concat("a request to rank ", rank_, " names memory that is gone"));
  }
  calls.issue_gathered();
  return done.records;
}

void PendingOps::make_room(std::size_t runs) {
  if (unflushed_runs_ + runs > 2 * faults_.most_runs) flush();
  unflushed_runs_ += runs;
}

/// Notes that a request uses the window. Returns false if it is an exposed array that is revoked.
bool PendingOps::touch(const Window& window, std::size_t bytes) {
  faults_ = window.faults();
  if (window.dynamic() != nullptr) {
    dynamic_ = window.dynamic();
    if (std::ranges::count(entered_, window.id()) == 0) {
      entered_.push_back(window.id());
      if (!dynamic_->enter(rank_, window.id())) revoked_.push_back(window.id());
    }
    if (std::ranges::count(revoked_, window.id()) == 0) return true;
    error_.note(rank_, wire::describe_revoked(bytes));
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
  const auto probed = team_.wait_policy().may_give_up() ? probed_.lock() : nullptr;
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
  for (const Staged& staged : staged_)
    staged.batch.deliveries.deliver(staged.reply.data.data(), staged.reply.holes);
  staged_.clear();
}

}  // namespace transom::detail::rma

#include "cuda/stream/spin_monitor.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/reductions.hpp"

#include <cstring>

namespace transom::detail::gpu {
namespace {

using Origin = ErrorState::Origin;

SegmentRequest presence_table(const Team& team) {
  const std::size_t bytes = team.node_rank() == 0 ? team.node_ranks().size() * sizeof(Presence) : 0;
  return {.needed = bytes,
          .wanted = bytes,
          .alignment = alignof(Presence),
          .prepare = [](std::span<std::byte> share) { std::ranges::fill(share, std::byte{}); }};
}

}  // namespace

SpinMonitor::SpinMonitor(DeviceEnv& env) : env_(env), segment_(env.team, presence_table(env.team)) {
  const Team& team = env.team;
  all_or_none(team, [&] { report_ = allocate_pinned(sizeof(KernelReport)); });
  std::memset(report_.get(), 0, sizeof(KernelReport));

  cudaPointerAttributes table{};
  try {
    registration_ = register_host_memory(segment_.share(0));
    TRANSOM_CUDA(cudaPointerGetAttributes, &table, registration_.get());
  } catch (const CudaError&) {  // then only the calls that would spin are refused
  }
  const AnyRank is_blind =
      allreduce_max(team, AnyRank(table.devicePointer == nullptr, team.rank()));
  const auto timeout = team.wait_policy().timeout.value_or(std::chrono::nanoseconds());
  env.watch = {.report = address_of(report_.get()),
               .presence = is_blind ? 0 : address_of(table.devicePointer),
               .timeout = static_cast<std::uint64_t>(timeout.count()),
               .node_ranks = static_cast<std::uint32_t>(team.node_ranks().size()),
               .node_rank = static_cast<std::uint32_t>(team.node_rank())};
  env.errors.set_kernels(this);
}

Presence& SpinMonitor::presence_of(std::size_t node_rank) const noexcept {
  return to_pointer<Presence>(segment_.bases().front())[node_rank];
}

void SpinMonitor::set_stage(Presence::Stage stage) noexcept {
  const std::atomic_ref word(presence_of(env_.team.node_rank()).stage);
  if (word != stage) word = stage;
}

void SpinMonitor::abort(const ErrorState::Failure& failure) {
  Presence& own = presence_of(env_.team.node_rank());
  const std::string text = failure.origin == Origin::elsewhere
                               ? failure.cause
                               : ErrorState::on_rank(env_.team.rank(), failure.cause);
  text.copy(own.cause, sizeof own.cause - 1);
  std::atomic_ref(own.has_failed) = 1;
}

std::optional<ErrorState::Failure> SpinMonitor::failure() const {
  auto& report = *reinterpret_cast<KernelReport*>(report_.get());
  const auto gave_up = [&](const char* peer_has) {
    return concat("a wait on the GPU gave up, as rank ", env_.team.node_ranks()[report.value],
                  " has ", peer_has);
  };
  switch (std::atomic_ref(report.cause).load()) {
    case KernelReport::peer_failed: return {{presence_of(report.value).cause, Origin::elsewhere}};
    case KernelReport::peer_left:
      return {{gave_up("closed the area or entered MPI_Finalize"), Origin::absent_peer}};
    case KernelReport::plan_closed: return {{gave_up("destroyed its plan"), Origin::absent_peer}};
    case KernelReport::fields_differ:
      return {{gave_up("given its plan other fields, or made another call. All ranks must give the "
                       "same types and levels, in the same order"),
               Origin::here}};
    case KernelReport::deadlock:
      return {
          {"all ranks of the node are closing the area, but their GPUs wait for signals that "
           "none will send",
           Origin::here}};
    case KernelReport::timed_out:
      return {{concat("a wait on the GPU has outlasted the timeout of ",
                      duration_text(std::chrono::nanoseconds(report.limit))),
               Origin::here}};
    case KernelReport::bad_index:
      return {{concat("a copy on the GPU selected index ", static_cast<std::int64_t>(report.value),
                      ", but its axis has ", report.limit, " elements"),
               Origin::here}};
    case KernelReport::bad_put:
      return {{concat("a put in a kernel reached to element ", report.value,
                      ", but its channel has ", report.limit),
               Origin::here}};
    default: return std::nullopt;
  }
}

}  // namespace transom::detail::gpu

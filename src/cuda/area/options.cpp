#include "cuda/area/options.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "cuda/runtime/nearest_device.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"

#include <transom/error.hpp>

#include <dlfcn.h>

#include <array>
#include <bit>

namespace transom::detail::gpu {
namespace {

/// Returns nothing if this MPI does not say.
std::optional<bool> is_mpi_cuda_aware() {
  constexpr std::array<std::string_view, 2> off_or_on{"0", "1"};
  if (read_choice("MPICH_GPU_SUPPORT_ENABLED", off_or_on) == 1) return true;  // Cray's
  const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return query != nullptr ? std::optional(query() != 0) : std::nullopt;
}

void complete(DeviceWindowAreaOptions& options) {
  if (!options.ordering) options.ordering = are_gates_set() ? Ordering::gates : Ordering::events;
  if (options.ordering > Ordering::gates) {
    throw InvalidArgument(
        concat("there is no ordering number ", static_cast<int>(*options.ordering)));
  }
  if (!options.signalling)
    options.signalling = are_words_set() ? Signalling::words : Signalling::events;
  check_signalling(*options.signalling);
  const std::size_t staging = options.staging_bytes;
  if (!std::has_single_bit(staging) || staging < 64 * kib || staging > 1024 * mib) {
    throw InvalidArgument(concat("staging_bytes of ", as_given(staging),
                                 " is not a power of two from 64 KiB to 1 GiB"));
  }
  if (options.gate_timeout.count() < 0) {
    throw InvalidArgument("gate_timeout is negative. Give 0 for no limit");
  }
  if (options.cuda_aware_mpi && is_mpi_cuda_aware() == false) {
    throw InvalidArgument(
        "cuda_aware_mpi was asked for, but MPIX_Query_cuda_support says that this MPI cannot take "
        "device pointers. Leave it off to stage in host memory");
  }
}

void check_alike(const Team& team, const DeviceWindowAreaOptions& options) {
  const auto differs = [&](const char* name, std::size_t value) {
    const AllEqual given =
        allreduce_max(team, AllEqual(static_cast<std::uint32_t>(value), team.rank()));
    if (given.all_equal()) return;
    throw InvalidArgument(concat("ranks ", given.least().rank, " and ", given.most().rank,
                                 " differ in ", name, ". Give all ranks the same options"));
  };
  differs("the ordering, or TRANSOM_ORDERING", static_cast<std::size_t>(options.ordering.value()));
  differs("the signalling, or TRANSOM_SIGNALLING",
          static_cast<std::size_t>(options.signalling.value()));
  differs("cuda_aware_mpi", options.cuda_aware_mpi ? 1 : 0);
  differs("staging_bytes", options.staging_bytes);
}

void check_gates(const Team& team, int device, const DeviceWindowAreaOptions& options) {
  const auto refuse = [](const std::string& why) {
    throw InvalidArgument(concat("gates were asked for, but ", why, ". Order by events"));
  };
  all_or_none(team, [&] {
    if (!team.allows_any_thread()) refuse("they need MPI_THREAD_MULTIPLE");
    if (options.cuda_aware_mpi || is_mpi_cuda_aware() == true) {
      refuse("a CUDA-aware MPI could call CUDA from the thread that opens them, and hang");
    }
  });
  require_own_gpus(team, device, refuse);
}

}  // namespace

void check_signalling(Signalling signalling) {
  if (signalling <= Signalling::words) return;
  throw InvalidArgument(concat("there is no signalling number ", static_cast<int>(signalling)));
}

DeviceWindowAreaOptions agree_on_options(const Team& team, int device,
                                         DeviceWindowAreaOptions options) {
  all_or_none(team, [&] { complete(options); });
  check_alike(team, options);
  if (options.ordering == Ordering::gates) check_gates(team, device, options);
  return options;
}

}  // namespace transom::detail::gpu

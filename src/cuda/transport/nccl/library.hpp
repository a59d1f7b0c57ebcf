#pragma once

#include <transom/export.hpp>

#include <nccl.h>

namespace transom::detail::gpu::nccl {

/// The functions of NCCL that the route calls. Nothing links to NCCL, because loading it costs
/// hundreds of megabytes.
struct TRANSOM_EXPORT Library {
  /// Uses the NCCL that the program has loaded, or else the one that the loader finds, or else the
  /// one that Transom was built with. Throws RouteUnavailable unless that is 2.18 or later.
  [[nodiscard]] static const Library& load();

  /// Throws CudaError, with NCCL's explanation, unless `result` is success or progress.
  void check(ncclResult_t result, const char* call) const;

  decltype(&ncclGetErrorString) explain;
  decltype(&ncclGetLastError) last_error;
  decltype(&ncclGetUniqueId) get_unique_id;
  decltype(&ncclCommInitRankConfig) init_rank;
  decltype(&ncclCommGetAsyncError) get_async_error;
  decltype(&ncclCommCount) count;
  decltype(&ncclCommFinalize) finalize;
  decltype(&ncclCommDestroy) destroy;
  decltype(&ncclCommAbort) abort;
  decltype(&ncclGroupStart) group_start;
  decltype(&ncclGroupEnd) group_end;
  decltype(&ncclSend) send;
  decltype(&ncclRecv) receive;
  decltype(&ncclAllReduce) all_reduce;
};

}  // namespace transom::detail::gpu::nccl

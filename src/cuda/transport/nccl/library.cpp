#include "cuda/transport/nccl/library.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <dlfcn.h>

namespace transom::detail::gpu::nccl {
namespace {

constexpr int oldest_version = NCCL_VERSION(2, 18, 0);

/// The library is never closed, because NCCL keeps threads running.
void* open_library() {
  if (dlsym(RTLD_DEFAULT, "ncclGetVersion") != nullptr) return RTLD_DEFAULT;
  std::string problem;
  for (const char* name : {"libnccl.so.2", TRANSOM_NCCL_LIBRARY}) {
    if (void* const library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
    if (problem.empty()) problem = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
  }
  throw RouteUnavailable(concat("the nccl route needs NCCL, but cannot load it: ", problem,
                                ". Add its folder to LD_LIBRARY_PATH"));
}

Library bind(void* opened) {
  const auto find = [opened]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(opened, name));
    if (function == nullptr)
      throw RouteUnavailable(
          concat("the nccl route needs ", name, ", which this NCCL lacks. Update it"));
  };
  decltype(&ncclGetVersion) get_version = nullptr;
  find(get_version, "ncclGetVersion");
  if (int version = 0; get_version(&version) != ncclSuccess || version < oldest_version) {
    throw RouteUnavailable(concat("the nccl route needs NCCL 2.18 or later, but has loaded ",
                                  version / 10000, ".", version / 100 % 100));
  }
  Library library{};
  find(library.explain, "ncclGetErrorString");
  find(library.last_error, "ncclGetLastError");
  find(library.get_unique_id, "ncclGetUniqueId");
  find(library.init_rank, "ncclCommInitRankConfig");
  find(library.get_async_error, "ncclCommGetAsyncError");
  find(library.count, "ncclCommCount");
  find(library.finalize, "ncclCommFinalize");
  find(library.destroy, "ncclCommDestroy");
  find(library.abort, "ncclCommAbort");
  find(library.group_start, "ncclGroupStart");
  find(library.group_end, "ncclGroupEnd");
  find(library.send, "ncclSend");
  find(library.receive, "ncclRecv");
  find(library.all_reduce, "ncclAllReduce");
  return library;
}

}  // namespace

const Library& Library::load() {
  static const Library library = bind(open_library());
  return library;
}

void Library::check(ncclResult_t result, const char* call) const {
  if (result == ncclSuccess || result == ncclInProgress) return;
  const std::string_view detail = last_error(nullptr);
  throw CudaError(concat(call, " failed: ", explain(result), detail.empty() ? "" : ". ", detail));
}

}  // namespace transom::detail::gpu::nccl

#pragma once

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace transom::detail::gpu {

/// A range in the NVTX domain "transom". Without a profiler it costs one branch.
class Trace {
 public:
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

#ifdef NVTX_VERSION
  explicit Trace(const char* name) noexcept {
    nvtxEventAttributes_t range{};
    range.version = NVTX_VERSION;
    range.size = sizeof range;
    range.messageType = NVTX_MESSAGE_TYPE_ASCII;
    range.message.ascii = name;
    nvtxDomainRangePushEx(domain(), &range);
  }

  ~Trace() { nvtxDomainRangePop(domain()); }

 private:
  static nvtxDomainHandle_t domain() noexcept {
    static nvtxDomainHandle_t handle = nvtxDomainCreateA("transom");
    return handle;
  }
#else
  explicit Trace(const char* /*name*/) noexcept {}
  ~Trace() = default;
#endif
};

}  // namespace transom::detail::gpu

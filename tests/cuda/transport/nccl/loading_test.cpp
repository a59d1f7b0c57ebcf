// With the real NCCL, which needs no GPU for this.
#include "cuda/transport/nccl/library.hpp"
#include "support/matchers.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

namespace transom::test {
namespace {

bool is_nccl_loaded() { return dlopen("libnccl.so.2", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

TEST(NcclLibrary, IsLoadedOnlyWhenItIsAskedFor) {
  EXPECT_FALSE(is_nccl_loaded());
  const auto& nccl = detail::gpu::nccl::Library::load();
  EXPECT_TRUE(is_nccl_loaded());
  EXPECT_ERROR(CudaError, nccl.check(nccl.group_end(), "ncclGroupEnd"),
               "ncclGroupEnd failed: invalid usage");
}

}  // namespace
}  // namespace transom::test

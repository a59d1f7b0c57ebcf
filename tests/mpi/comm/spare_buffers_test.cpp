#include "mpi/comm/spare_buffers.hpp"

#include <gtest/gtest.h>

namespace transom::detail {
namespace {

TEST(SpareBuffers, KeepALongBufferForALongMessageAndOnlySoMany) {
  SpareBuffers spares;
  const auto give = [&](std::size_t bytes) {
    ByteBuffer buffer;
    buffer.extend(bytes);
    spares.give(std::move(buffer));
  };
  give(8);
  for (int i = 0; i < 20; ++i) give(mib);
  EXPECT_GE(spares.take(50'000).capacity(), 8U);
  EXPECT_EQ(spares.take(8).capacity(), 0U);
  std::size_t kept = 0;
  while (spares.has(mib)) kept += spares.take(mib).capacity();
  EXPECT_GT(kept, 4 * mib);
  EXPECT_LE(kept, 6 * mib);
}

}  // namespace
}  // namespace transom::detail

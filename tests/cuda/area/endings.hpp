/// \file
/// What a test that plants a fault must tell the simulator. On a GPU these do nothing.
#pragma once

#include <functional>

namespace transom::test {

inline std::function<void()> expect_a_fault = [] {};
inline std::function<void()> expect_a_peers_fault = [] {};

}  // namespace transom::test

#pragma once

#include <type_traits>

namespace transom {

/// What buffers hold and engines move: any type that can be copied as bytes.
template <class T>
concept Element = std::is_trivially_copyable_v<T> && !std::is_volatile_v<T>;

}  // namespace transom

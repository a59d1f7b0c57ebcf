/// \file
/// What an engine's templates tell its compiled part.
#pragma once

#include <transom/area/detail/call_site.hpp>
#include <transom/dma/op.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace transom::detail {

enum class Verb : std::uint8_t { put, put_value, get };

[[nodiscard]] constexpr const char* name_of(Verb verb) noexcept {
  return verb == Verb::put ? "put" : verb == Verb::get ? "get" : "put_value";
}

/// A call of the application's.
struct Call {
  const char* operation;
  CallSite where{};
  bool keeps_copy = false;  ///< Whether its source is gone when it returns.
};

/// A copy that is contiguous at both ends.
struct Run {
  const GlobalPtr& to;
  const GlobalPtr& from;
  std::size_t count;
  std::size_t element_size;
};

enum class DataType : std::uint8_t { int32, uint32, int64, uint64, float32, float64 };

template <Accumulable T>
[[nodiscard]] constexpr DataType data_type_of() noexcept {
  if (std::floating_point<T>) return sizeof(T) == 4 ? DataType::float32 : DataType::float64;
  if (std::is_signed_v<T>) return sizeof(T) == 4 ? DataType::int32 : DataType::int64;
  return sizeof(T) == 4 ? DataType::uint32 : DataType::uint64;
}

[[nodiscard]] constexpr std::size_t size_of(DataType type) noexcept {
  return type == DataType::int32 || type == DataType::uint32 || type == DataType::float32 ? 4 : 8;
}

/// A fetch-and-add of `operand`, or with `expected`, a compare-and-swap to it.
struct AtomicOp {
  DataType type;
  std::uint64_t operand;
  std::optional<std::uint64_t> expected;
};

}  // namespace transom::detail

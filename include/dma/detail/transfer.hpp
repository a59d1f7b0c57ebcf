#pragma once

/// \file
/// The transfer: how an engine's templates describe every request to its compiled part.

#include <transom/area/detail/call_site.hpp>
#include <transom/dma/op.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <cstdint>
#include <optional>

namespace transom {

class Signal;

namespace detail {

/// The types that atomics work on. A complex number is two of them, and any other type is `opaque`.
enum class DataType : std::uint8_t { int32, uint32, int64, uint64, float32, float64, opaque };

template <class T>
[[nodiscard]] constexpr DataType data_type_of() noexcept {
  if (!Accumulable<T>) return DataType::opaque;
  if (Complex<T>) return sizeof(T) == 8 ? DataType::float32 : DataType::float64;
  if (std::floating_point<T>) return sizeof(T) == 4 ? DataType::float32 : DataType::float64;
  if (std::is_signed_v<T>) return sizeof(T) == 4 ? DataType::int32 : DataType::int64;
  return sizeof(T) == 4 ? DataType::uint32 : DataType::uint64;
}

/// `type` must not be opaque.
[[nodiscard]] constexpr std::size_t size_of(DataType type) noexcept {
  return type == DataType::int32 || type == DataType::uint32 || type == DataType::float32 ? 4 : 8;
}

/// How a transfer updates the destination's elements. The default replaces them, whatever the type.
struct Operation {
  [[nodiscard]] constexpr bool is_replace() const noexcept { return type == DataType::opaque; }

  /// Whether `op` exists, and is defined for `type`.
  [[nodiscard]] constexpr bool is_accumulate() const noexcept {
    return type < DataType::opaque && op <= (type < DataType::float32 ? Op::bit_xor : Op::max);
  }

  /// The same for elements of that size, which are complex if they are larger than `type`.
  [[nodiscard]] constexpr bool applies_to(std::size_t element_size) const noexcept {
    return is_accumulate() && (op == Op::sum || element_size == size_of(type));
  }

  DataType type = DataType::opaque;
  Op op = Op::sum;
};

/// The local side is the source of a put, and the destination of a get.
enum class TransferKind : std::uint8_t { put, get };

struct TransferMode {
  const char* name;  ///< The name of the call, for errors and traces.
  TransferKind kind = TransferKind::put;
  bool is_source_transient = false;  ///< Whether the source is gone when the call returns.
  Operation operation{};
};

inline constexpr TransferMode put_mode{"put"};
inline constexpr TransferMode put_value_mode{"put_value", TransferKind::put, true};
inline constexpr TransferMode get_mode{"get", TransferKind::get};
inline constexpr TransferMode copy_mode{"copy"};

/// A contiguous put of up to this size is copied at once, and needs no plan.
inline constexpr std::size_t small_put_bytes = 256;

/// One put, get, gather, scatter or accumulate, as plain data. Nothing in it has been checked.
struct Transfer {
  [[nodiscard]] bool is_get() const noexcept { return mode.kind == TransferKind::get; }
  [[nodiscard]] const ViewDescriptor& local() const noexcept { return is_get() ? to : from; }
  [[nodiscard]] const ViewDescriptor& remote() const noexcept { return is_get() ? from : to; }

  TransferMode mode;
  ViewDescriptor to;
  ViewDescriptor from;
  const Signal* signal = nullptr;  ///< If not null, it is incremented on the target afterwards.
};

/// A fetch-and-add of `operand`, or with `expected`, a compare-and-swap to it.
struct AtomicOp {
  DataType type;
  std::uint64_t operand;
  std::optional<std::uint64_t> expected;
};

/// Identifies a call that the application made.
struct CallInfo {
  const char* name;
  CallSite where{};
};

}  // namespace detail
}  // namespace transom

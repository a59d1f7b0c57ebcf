/// \file
/// The innermost loops of a copy, compiled once for each instruction set. No kernel's source may
/// overlap its destination.
#pragma once

#include <transom/dma/detail/transfer.hpp>
#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace transom::detail {

/// One axis of a plane, with its strides in bytes.
struct Stride {
  std::size_t count;
  std::ptrdiff_t to;
  std::ptrdiff_t from;
};

/// `outer.count` times `inner.count` runs of `run` bytes.
struct Strided2D {
  Stride outer;
  Stride inner;
  std::size_t run;
};

/// `count` runs of `run` bytes: at `index * pitch` on one side, and `stride` apart on the other.
struct IndexedRuns {
  std::size_t count;
  std::size_t run;
  std::size_t index_width;
  std::ptrdiff_t pitch;
  std::ptrdiff_t stride;
};

/// The side of an indexed combine that another core may have written, and that it asks for early.
enum class Cold : bool { elements, values };

struct Kernels {
  const char* name;
  void (*contiguous)(std::byte* to, const std::byte* from, std::size_t bytes);
  /// Writes past the caches. Other cores may see that late, until this one calls `end_streaming`.
  void (*streaming)(std::byte* to, const std::byte* from, std::size_t bytes);
  void (*end_streaming)();
  void (*strided)(std::byte* to, const std::byte* from, const Strided2D& plane);
  /// As `strided`, for a destination dense along `inner` and a source dense along `outer`.
  void (*transpose)(std::byte* to, const std::byte* from, const Strided2D& plane);
  void (*gather)(std::byte* to, const std::byte* from, const std::byte* indices,
                 const IndexedRuns& how);
  void (*scatter)(std::byte* to, const std::byte* from, const std::byte* indices,
                  const IndexedRuns& how);
  /// The largest of `count` indices of `width` bytes, read as unsigned.
  std::uint64_t (*largest_index)(const std::byte* indices, std::size_t width, std::size_t count);
  /// These combine runs of elements into the destination: along one axis, or as `scatter` does.
  void (*combine)(std::byte* to, const std::byte* from, const Stride& axis, std::size_t run,
                  Operation operation);
  void (*combine_indexed)(std::byte* to, const std::byte* from, const std::byte* indices,
                          const IndexedRuns& how, Operation operation, Cold cold);
};

TRANSOM_EXPORT extern const Kernels portable_kernels;
#ifdef __x86_64__
extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;
#endif

/// The sets that this processor can run, narrowest first.
[[nodiscard]] TRANSOM_EXPORT std::vector<const Kernels*> supported_kernels();

/// The set that `TRANSOM_KERNELS` names, or else the fastest here. Throws InvalidArgument if it
/// names one that this processor cannot run.
[[nodiscard]] TRANSOM_EXPORT const Kernels& choose_kernels();

/// The result of the first `choose_kernels` that succeeded in this process.
[[nodiscard]] TRANSOM_EXPORT const Kernels& process_kernels();

/// An inline cache of `process_kernels`, of which each shared library has its own copy. Creating an
/// area calls this, so it never throws during a copy.
[[nodiscard]] inline const Kernels& kernels() {
  static const Kernels& chosen = process_kernels();
  return chosen;
}

}  // namespace transom::detail

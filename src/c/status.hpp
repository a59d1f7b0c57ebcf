/// \file
/// The boundary at which exceptions become status codes, and the checks of C's arguments.
#pragma once

#include "core/util/text.hpp"

#include <transom/error.hpp>
#include <transom/transom.h>

#include <algorithm>
#include <iterator>

namespace transom::detail::c {

/// Records the exception that is being handled as this thread's latest failure.
[[nodiscard, gnu::cold]] transom_status record_failure() noexcept;

/// Whether MPI is initialized, and not yet finalized.
[[nodiscard]] bool is_mpi_running() noexcept;

/// The body of every call of the interface.
template <class Body>
[[gnu::always_inline]] inline transom_status guarded(Body body) noexcept {
  try {
    body();
    return TRANSOM_SUCCESS;
  } catch (...) {
    return record_failure();
  }
}

[[noreturn, gnu::cold]] void throw_null(const char* what);

/// The object behind a pointer that must not be null.
template <class T>
[[nodiscard, gnu::always_inline]] inline T& given(T* pointer, const char* what) {
  if (pointer == nullptr) [[unlikely]] {
    throw_null(what);
  }
  return *pointer;
}

/// The same for the place of a result.
template <class T>
[[nodiscard, gnu::always_inline]] inline T& result(T* pointer) {
  return given(pointer, "the place for a result");
}

/// An array that may be null only if it is empty.
template <class T>
[[nodiscard]] std::span<T> given(T* first, std::size_t count, const char* what) {
  if (as_given(count) < 0) throw InvalidArgument(concat(what, " cannot number ", as_given(count)));
  return {count != 0 ? &given(first, what) : first, count};
}

/// Throws unless the `reserved` words of a struct are 0.
template <class Struct>
void check_reserved(const Struct& value, const char* name) {
  if (std::ranges::all_of(value.reserved, [](auto word) { return word == 0; })) return;
  throw InvalidArgument(concat("the reserved words of a ", name,
                               " are not 0. Zero the struct before you set its members"));
}

/// A struct of options, or the defaults if it is null.
template <class Options>
[[nodiscard]] Options options_or_defaults(const Options* options, const char* name) {
  if (options == nullptr) return {};
  check_reserved(*options, name);
  return *options;
}

[[noreturn, gnu::cold]] void throw_no_enumerator(int value, const char* name);

/// Throws unless `value` is from 0 to `last`.
[[nodiscard]] inline int enumerator(int value, int last, const char* name) {
  if (value < 0 || value > last) throw_no_enumerator(value, name);
  return value;
}

[[noreturn, gnu::cold]] void throw_axis_count(int dimensions, int least, int most,
                                              const char* what);

/// Throws unless `what` may have that many axes.
[[nodiscard]] inline std::size_t axis_count(int dimensions, int least, int most, const char* what) {
  if (dimensions < least || dimensions > most) throw_axis_count(dimensions, least, most, what);
  return static_cast<std::size_t>(dimensions);
}

}  // namespace transom::detail::c

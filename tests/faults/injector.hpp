/// \file
/// Makes one of the library's calls into MPI, CUDA, hwloc or the system fail. `wrap` sends them all
/// through here, and a site is known by the address that it returns to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace transom::test::faults {

using Word = std::intptr_t;

/// What the call is to return in place of being made, if it is one that fails.
[[nodiscard]] std::optional<Word> intercept(std::string_view function, const void* site);

/// From now on the file `sites.RANK` gets a line "RANK FUNCTION ADDRESS PHASE" for each site that
/// is reached. `faults` is such lines, with commas between, and each of those calls fails once.
void arm(int rank, const std::string& faults);
/// A site is tried again in each phase that reaches it.
void enter_phase(const char* name);

/// How often a function has been called, and not made to fail.
[[nodiscard]] std::size_t calls(std::string_view function);

}  // namespace transom::test::faults

// No call takes a floating-point number or more than 16 words, so one signature forwards them all.
#define WORDS(T) T a, T b, T c, T d, T e, T f, T g, T h, T i, T j, T k, T l, T m, T n, T o, T p
#define WRAP(function)                                                                             \
  using transom::test::faults::Word;                                                               \
  extern "C" Word real_##function(WORDS(Word)) asm(#function);                                     \
  extern "C" Word __wrap_##function(WORDS(Word)) {                                                 \
    const auto failure = transom::test::faults::intercept(#function, __builtin_return_address(0)); \
    return failure ? *failure : real_##function(WORDS());                                          \
  }

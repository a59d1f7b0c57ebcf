/// \file
/// What an unfinished request does to some bytes. Other processes read these structs, so they
/// hold no pointers.
#pragma once

#include "core/util/text.hpp"
#include "mpi/area/check/run_pattern.hpp"

#include <transom/area/detail/call_site.hpp>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace transom::detail::checking {

/// Names a byte in some rank's memory.
struct Location {
  /// Stands for the memory outside all windows, in which an offset is an address.
  static constexpr std::uint32_t no_window = UINT32_MAX;

  int rank;
  std::uint32_t window;
  std::uint64_t offset;

  // NOLINTNEXTLINE(modernize-use-nullptr): a bug in clang-tidy 14
  auto operator<=>(const Location&) const = default;
  [[nodiscard]] Location operator+(std::uint64_t bytes) const {
    return {rank, window, offset + bytes};
  }
};

enum class AccessMode : std::uint8_t { reads, writes, updates };

/// Who made a call, and where in the application's source.
struct Caller {
  Caller() = default;
  Caller(int of_rank, std::uint32_t of_engine, std::string_view called, const CallSite& where)
      : rank(of_rank), engine(of_engine), line(where.line) {
    called.copy(operation.data(), operation.size() - 1);
    base_name(where.file).copy(file.data(), file.size() - 1);
  }

  [[nodiscard]] bool shares_engine_with(const Caller& other) const noexcept {
    return rank == other.rank && engine == other.engine;
  }

  /// "rank 1's put at heat.cpp:40".
  [[nodiscard]] std::string text() const {
    std::string text = "rank ";
    text.append(std::to_string(rank)).append("'s ").append(operation.data());
    if (line != 0) text.append(" at ").append(file.data()).append(":").append(std::to_string(line));
    return text;
  }

  int rank = 0;
  std::uint32_t engine = 0;
  int line = 0;
  std::array<char, 20> operation{};
  std::array<char, 47> file{};
};

struct MemoryAccess {
  Location first;
  RunPattern pattern;
  AccessMode mode;
  Caller caller;

  /// The lowest bytes that it shares with `other`, which must be in the same window of one rank.
  [[nodiscard]] std::optional<ByteRange> overlap_with(const MemoryAccess& other) const {
    return first_overlap(first.offset, pattern, other.first.offset, other.pattern);
  }
};

}  // namespace transom::detail::checking

/// \file
/// The timeline that `TRANSOM_TRACE` asks for.
#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace transom::detail::trace {

TRANSOM_EXPORT extern std::atomic<bool> is_on;

/// Starts recording if `TRANSOM_TRACE` is set. Later calls only set the process's rank. Throws
/// InvalidArgument if the file cannot be written.
TRANSOM_EXPORT void start(std::optional<int> world_rank = {});

/// Writes the recorded events. So does a call that ends a second after the last write, and `exit`.
TRANSOM_EXPORT void flush() noexcept;

/// Records an instant, and writes at once: the call in progress may never end.
TRANSOM_EXPORT void mark(std::string_view name) noexcept;

/// The details that an event shows.
struct TraceArgs {
  std::optional<int> peer{};
  std::optional<std::size_t> bytes{};
  std::optional<std::uint64_t> count{};
  const BufferBase* buffer = nullptr;
};

/// Records one call, from here to the end of the scope. When tracing is off, it costs two branches.
class TRANSOM_EXPORT Span {
 public:
  explicit Span(const char* name) noexcept : Span(name, [] { return TraceArgs{}; }) {}

  /// `describe` returns a TraceArgs, and is called only if tracing is on.
  template <class Describe>
  Span(const char* name, Describe describe) noexcept {
    if (is_on.load(std::memory_order_acquire)) [[unlikely]] {
      begin(name, describe());
    }
  }

  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

  ~Span() {
    if (open_) [[unlikely]] {
      end();
    }
  }

 private:
  struct Open {
    const char* name;
    TraceArgs args;
    std::int64_t start;
  };

  void begin(const char* name, const TraceArgs& args) noexcept;
  void end() noexcept;

  std::optional<Open> open_;
};

/// The details of a copy whose remote side is `remote`.
[[nodiscard]] inline TraceArgs copy_of(const GlobalPtr& remote, std::size_t bytes) noexcept {
  return {.peer = remote.buffer != nullptr ? std::optional(remote.rank) : std::nullopt,
          .bytes = bytes,
          .buffer = remote.buffer};
}

[[nodiscard]] inline TraceArgs copy_of(const ViewDescriptor& remote) noexcept {
  return copy_of(remote.ptr, remote.size() * remote.element_size);
}

}  // namespace transom::detail::trace

#pragma once

#include <transom/dma/detail/operands.hpp>
#include <transom/dma/request.hpp>
#include <transom/export.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

namespace transom {

namespace detail {
class CopyThreadPool;
}

/// The options of a LocalEngine.
struct LocalEngineOptions {
  /// The number of worker threads. The default is one for each other core that the process may use,
  /// but at least 1 and at most 4.
  std::optional<std::size_t> workers{};
};

/// Copies within this process, in the background. It takes the same kinds of source and destination
/// as Engine, and both must be in host memory on this rank.
///
/// Worker threads, bound to the nearest other cores, share each copy, and a thread that waits helps
/// them. The call does the copy itself if it is smaller than 64 KiB, if its sides overlap, if a
/// side is a WindowArea's buffer rather than its `span()`, or if it scatters elements of over 8
/// bytes. Requests complete in any order, and their memory must outlive them.
///
/// Only one thread at a time may use an engine, but any thread may test or wait for its requests.
class TRANSOM_EXPORT LocalEngine {
 public:
  /// Throws InvalidArgument unless there are 1 to 1,024 workers.
  explicit LocalEngine(const LocalEngineOptions& options = {});

  LocalEngine(LocalEngine&& other) noexcept = default;
  LocalEngine& operator=(LocalEngine&& other) noexcept;

  /// Completes all requests.
  ~LocalEngine();

  /// Copies `from` into `to`. If they do not fit, it throws InvalidArgument before moving any data.
  template <detail::Operand To, detail::Operand From>
  Request copy(To&& to, From&& from) {
    return submit(detail::make_transfer(detail::copy_mode, detail::operand(std::forward<To>(to)),
                                        detail::operand(std::forward<From>(from))));
  }

  /// Returns once all this engine's requests are complete.
  void flush();

  /// The number of worker threads.
  [[nodiscard]] std::size_t workers() const;

 private:
  Request submit(const detail::Transfer& transfer);
  [[nodiscard]] detail::CopyThreadPool& threads() const;

  std::shared_ptr<detail::CopyThreadPool> threads_;
};

}  // namespace transom

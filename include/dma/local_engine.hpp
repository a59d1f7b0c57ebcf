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

/// For building a LocalEngine.
struct LocalEngineOptions {
  /// By default one for each other core that the process may use: at least 1, and at most 4.
  std::optional<std::size_t> workers{};
};

/// Copies within this process, in the background. Sides are as Engine's, in host memory on this
/// rank.
///
/// Some copies are done before the call returns: small ones, those whose sides overlap, those that
/// name a WindowArea's buffer and not its `span()`, and those that scatter elements of over 8
/// bytes. The others are split among worker threads, which hwloc places on cores of their own, and
/// a thread that waits helps them. Requests complete in any order, and their memory must outlive
/// them.
///
/// An engine belongs to one thread at a time. Any thread may test or wait for its requests.
class TRANSOM_EXPORT LocalEngine {
 public:
  /// Throws InvalidArgument unless there are 1 to 1,024 workers.
  explicit LocalEngine(const LocalEngineOptions& options = {});

  LocalEngine(LocalEngine&& other) noexcept = default;
  LocalEngine& operator=(LocalEngine&& other) noexcept;
  LocalEngine(const LocalEngine&) = delete;
  LocalEngine& operator=(const LocalEngine&) = delete;

  /// Completes all requests.
  ~LocalEngine();

  /// What does not fit throws InvalidArgument before any byte moves.
  template <detail::Operand To, detail::Operand From>
  Request copy(To&& to, From&& from) {
    return submit(detail::make_transfer(detail::copy_mode, detail::operand(std::forward<To>(to)),
                                        detail::operand(std::forward<From>(from))));
  }

  /// Returns once all this engine's requests are complete.
  void flush();

  /// How many threads it has.
  [[nodiscard]] std::size_t workers() const;

 private:
  Request submit(const detail::Transfer& transfer);
  [[nodiscard]] detail::CopyThreadPool& threads() const;

  std::shared_ptr<detail::CopyThreadPool> threads_;
};

}  // namespace transom

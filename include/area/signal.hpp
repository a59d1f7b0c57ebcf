#pragma once

#include <transom/area/detail/signal_words.hpp>
#include <transom/export.hpp>

#include <cstddef>
#include <memory>
#include <utility>

namespace transom {

/// A 64-bit counter on each rank of an area. An engine can add to it on any rank, and wait for it
/// on its own rank. It never resets, and counts all its senders together.
///
/// A signal keeps its area alive, and is freed like a buffer.
class Signal {
 public:
  /// An empty object, which holds no counter.
  Signal() = default;
  Signal(Signal&&) noexcept = default;
  Signal& operator=(Signal&&) noexcept = default;

 private:
  friend detail::Access;
  explicit Signal(detail::SignalRef ref) noexcept : ref_(std::move(ref)) {}
  [[nodiscard]] const detail::SignalRef& inside() const noexcept { return ref_; }

  detail::SignalRef ref_;
};

/// Several signals in one allocation, such as one for each sender.
class TRANSOM_EXPORT Signals {
 public:
  /// An empty object, which holds no counter.
  Signals() = default;
  Signals(Signals&&) noexcept = default;
  Signals& operator=(Signals&&) noexcept = default;

  /// The number of signals.
  [[nodiscard]] std::size_t size() const noexcept { return counters_ ? counters_->own.count : 0; }

  /// One of the signals, which may outlive this object. Throws InvalidArgument past the last.
  [[nodiscard]] Signal operator[](std::size_t index) const;

 private:
  friend detail::Access;
  explicit Signals(std::shared_ptr<const detail::Allocation> counters) noexcept
      : counters_(std::move(counters)) {}

  std::shared_ptr<const detail::Allocation> counters_;
};

}  // namespace transom

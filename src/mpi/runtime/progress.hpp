/// \file
/// What every call of the library keeps going, whichever area it belongs to.
#pragma once

#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>

namespace transom::detail {

/// In ascending order of activity.
enum class ProgressResult : std::uint8_t {
  not_here,  ///< Not even MPI was driven.
  nothing,
  something
};

/// Work that other ranks wait for.
class ProgressSource {
 public:
  ProgressSource() = default;
  ProgressSource(const ProgressSource&) = delete;
  ProgressSource& operator=(const ProgressSource&) = delete;

  /// Drives MPI, up to `polls` times, and does what has arrived, without waiting for another rank.
  /// Any thread may call it.
  virtual ProgressResult progress(unsigned polls) = 0;

 protected:
  ~ProgressSource() = default;
};

/// While one lives, even calls that need not wait make progress now and then: see `make_progress`.
class ProgressDemand {
 public:
  /// With `urgent`, they do so within every two calls, and call that function too. All demands must
  /// give the same function.
  explicit ProgressDemand(void (*urgent)() = nullptr);
  ProgressDemand(const ProgressDemand&) = delete;
  ProgressDemand& operator=(const ProgressDemand&) = delete;
  ~ProgressDemand();

 private:
  bool is_urgent_;
};

/// Lets such calls enter MPI on this thread, which has built an area; or on all.
void allow_progress(bool on_any_thread) noexcept;
[[nodiscard]] bool may_progress() noexcept;

/// Has `progress_all`, and with it the progress hook, serve a service for as long as this lives.
class TRANSOM_EXPORT ProgressRegistration {
 public:
  explicit ProgressRegistration(ProgressSource& progress_source);
  ProgressRegistration(const ProgressRegistration&) = delete;
  ProgressRegistration& operator=(const ProgressRegistration&) = delete;
  ~ProgressRegistration();

 private:
  ProgressSource& source_;
  ProgressDemand demand_;
};

/// While one lives, this thread's waits poll `progress_source` at every turn, in place of their
/// area's.
class TRANSOM_EXPORT ScopedProgressPriority {
 public:
  explicit ScopedProgressPriority(ProgressSource& progress_source) noexcept;
  ScopedProgressPriority(const ScopedProgressPriority&) = delete;
  ScopedProgressPriority& operator=(const ScopedProgressPriority&) = delete;
  ~ScopedProgressPriority();

  [[nodiscard]] static ProgressSource* current() noexcept;

 private:
  ProgressSource* previous_;
};

ProgressResult progress_all();
[[nodiscard]] std::size_t source_count() noexcept;

}  // namespace transom::detail

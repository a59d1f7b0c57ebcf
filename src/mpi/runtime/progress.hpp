/// \file
/// The progress that every call of the library makes for all areas of the process.
#pragma once

#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>

namespace transom::detail {

/// In ascending order of activity.
enum class ProgressResult : std::uint8_t {
  not_polled,  ///< MPI was not even polled.
  nothing,
  something
};

/// Work that other ranks wait for.
class ProgressSource {
 public:
  /// Polls MPI up to `polls` times, and handles what has arrived, without waiting for another rank.
  /// Any thread may call it.
  virtual ProgressResult progress(unsigned polls) = 0;

  /// The progress thread calls this on all sources before it polls any, as a poll of MPI works on
  /// the requests of all.
  virtual void prepare_thread() {}

 protected:
  ~ProgressSource() = default;
};

/// While one lives, even calls that need not wait make progress now and then: see `make_progress`.
class ProgressDemand {
 public:
  /// With `urgent`, at least every second call checks whether progress is due, and if so calls that
  /// function too. All demands must give the same function.
  explicit ProgressDemand(void (*urgent)() = nullptr);
  ProgressDemand(const ProgressDemand&) = delete;
  ProgressDemand& operator=(const ProgressDemand&) = delete;
  ~ProgressDemand();

 private:
  bool is_urgent_;
};

/// Tells `make_progress` that a wait has just polled, so that the next few calls need not.
void postpone_progress() noexcept;

/// Lets `make_progress` enter MPI on this thread, which has built an area, or on all threads.
void allow_progress(bool on_any_thread) noexcept;
[[nodiscard]] bool may_progress() noexcept;

/// Has `progress_all`, and with it the progress hook, poll a source for as long as this lives.
class TRANSOM_EXPORT ProgressRegistration {
 public:
  explicit ProgressRegistration(ProgressSource& progress_source);
  ~ProgressRegistration();

 private:
  ProgressSource& source_;
  ProgressDemand demand_;
};

/// While one lives, this thread's waits poll the given source in place of their area's own.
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

enum class Poller : bool { application, progress_thread };

/// Polls each registered source once.
ProgressResult progress_all(Poller poller = Poller::application);
[[nodiscard]] std::size_t source_count() noexcept;

}  // namespace transom::detail

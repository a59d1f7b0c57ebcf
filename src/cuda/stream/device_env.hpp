#pragma once

#include "cuda/runtime/error_state.hpp"
#include "cuda/runtime/runtime.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/progress.hpp"

#include <transom/dma/detail/device_spin.hpp>

#include <atomic>
#include <exception>
#include <memory>

namespace transom::detail::gpu {

inline constexpr const char* own_stream = "its stream";
inline constexpr const char* staged_requests =
    "its staged requests, which need its stream, and their targets to serve";

/// What all parts of a device area share: its ranks, its GPU, and the way to wait and to fail.
struct DeviceEnv {
  /// Runs the body of a call. An error that can leave a request half done fails the area, and the
  /// other ranks are told. No lock may be held.
  template <class Body>
  auto guard(Body&& body) {
    errors.check();
    try {
      const DeviceScope scope(device);
      return body();
    } catch (const InvalidArgument&) {
      throw;
    } catch (const InvalidState&) {
      throw;
    } catch (const NoTemporary&) {
      throw;
    } catch (const PeerError&) {
      throw;
    } catch (const std::exception& error) {
      errors.fail_here(error.what());
      team.progress();
      errors.check_kernels();
      throw;
    }
  }

  /// Like `guard`, but returns false instead of throwing if the area has failed.
  template <class Body>
  bool attempt(Body&& body) {
    try {
      guard(body);
      return true;
    } catch (const std::exception&) {
      if (!errors.has_failed()) throw;
      team.progress();
      return false;
    }
  }

  /// Waits like `Team::wait_until`, but throws once the area has failed.
  template <class Done, class What, class Besides = decltype(no_op)>
  void wait_until(PollMode mode, Done&& done, const What& what,
                  const Besides& on_yield = {}) const {
    const ScopedProgressPriority priority(*progress_source);
    const auto is_over = [&] {
      const bool is_done = done();
      errors.check();  // afterwards, as a failure opens every gate
      return is_done;
    };
    team.wait_until(mode, is_over, what, on_yield);
  }

  const Team& team;
  int device;
  std::shared_ptr<ErrorState> shared_errors = std::make_shared<ErrorState>();
  ErrorState& errors = *shared_errors;
  ProgressSource* progress_source = nullptr;
  SpinWatch watch{};  ///< Its `presence` is 0 if this rank's kernels may not spin.

  /// Whether the GPU may run the library's code in graphs or in the application's kernels, which no
  /// event of the library's covers.
  std::atomic<bool> has_untracked_work = false;
};

}  // namespace transom::detail::gpu

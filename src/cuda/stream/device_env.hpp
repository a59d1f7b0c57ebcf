#pragma once

#include "cuda/runtime/error_state.hpp"
#include "cuda/runtime/runtime.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/progress.hpp"

#include <exception>
#include <memory>

namespace transom::detail::gpu {

inline constexpr const char* own_stream = "its stream";
inline constexpr const char* staged_requests =
    "its staged requests, which need its stream, and their targets to serve";

/// What all parts of a device area share: its ranks, its GPU, and the way to wait and to fail.
struct Site {
  /// Runs the body of a call. An error that can leave a request half done fails the area, and the
  /// other ranks are told. No lock may be held.
  template <class Body>
  auto guard(Body&& body) {
    health.check();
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
      health.fail_here(error.what());
      team.drive();
      throw;
    }
  }

  /// `guard` where an error must not end the call. Returns whether there was none.
  template <class Body>
  bool attempt(Body&& body) {
    try {
      guard(body);
      return true;
    } catch (const std::exception&) {
      if (!health.has_failed()) throw;
      team.drive();
      return false;
    }
  }

  /// As Team's, but it throws once the area has failed.
  template <class Done, class What, class Besides = decltype(nothing_more)>
  void wait_until(Awaited awaited, Done&& done, const What& what,
                  const Besides& besides = {}) const {
    const Favour favour(*service);
    const auto is_over = [&] {
      const bool is_done = done();
      health.check();  // afterwards, as a failure opens every gate
      return is_done;
    };
    team.wait_until(awaited, is_over, what, besides);
  }

  const Team& team;
  int device;
  std::shared_ptr<Health> shared_health = std::make_shared<Health>();
  Health& health = *shared_health;
  Service* service = nullptr;
};

}  // namespace transom::detail::gpu

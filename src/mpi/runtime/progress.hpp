/// \file
/// What every call of the library keeps going, whichever area it belongs to.
#pragma once

#include <cstddef>
#include <cstdint>

namespace transom::detail {

/// In ascending order of activity.
enum class Served : std::uint8_t {
  not_here,  ///< Not even MPI was driven.
  nothing,
  something
};

/// Work that other ranks wait for.
class Service {
 public:
  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  /// Drives MPI, up to `polls` times, and does what has arrived, without waiting for another rank.
  /// Any thread may call it.
  virtual Served serve(unsigned polls) = 0;

 protected:
  ~Service() = default;
};

/// While one lives, calls that need not wait do the process's chores: see `make_progress`.
class Chore {
 public:
  Chore();
  Chore(const Chore&) = delete;
  Chore& operator=(const Chore&) = delete;
  ~Chore();
};

/// Lets such calls enter MPI on this thread, which has built an area; or on all.
void allow_chores(bool on_any_thread) noexcept;
[[nodiscard]] bool may_do_chores() noexcept;

/// Has `serve_all`, and with it the progress hook, serve a service for as long as this lives.
class Enrolment {
 public:
  explicit Enrolment(Service& service);
  Enrolment(const Enrolment&) = delete;
  Enrolment& operator=(const Enrolment&) = delete;
  ~Enrolment();

 private:
  Service& service_;
  Chore chore_;
};

/// While one lives, this thread's waits poll `service` at every turn, in place of their area's.
class Favour {
 public:
  explicit Favour(Service& service) noexcept;
  Favour(const Favour&) = delete;
  Favour& operator=(const Favour&) = delete;
  ~Favour();

  [[nodiscard]] static Service* current() noexcept;

 private:
  Service* previous_;
};

Served serve_all();
[[nodiscard]] std::size_t service_count() noexcept;

}  // namespace transom::detail

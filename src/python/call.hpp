/// \file
/// How Python enters the C interface. Threads, signal handlers and the garbage collector may all
/// come at any moment, so each call first checks that it is safe. The GIL guards the state here.
#pragma once

#include <transom/transom.h>

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace transom::python {

namespace nb = nanobind;

void load_error_classes();

/// Raises the class of `transom._errors` that has this name.
[[noreturn]] void raise(const char* error_class, const std::string& message);

/// Raises the error of a status, with this thread's latest message.
[[noreturn]] void raise(transom_status status);

inline void check(transom_status status) {
  if (status != TRANSOM_SUCCESS) raise(status);
}

/// What is going on in a host area, and in the device areas on it.
struct Activity {
  int calls = 0;
  int destructors = 0;
  std::uint64_t collectives_begun = 0;
  bool is_in_collective = false;
  bool is_closing = false;
  bool is_all_direct = false;     ///< Whether loads and stores reach all its host buffers.
  bool allows_any_thread = true;  ///< Whether MPI may be entered at any time, by any thread.
  std::thread::id builder = std::this_thread::get_id();
};

/// Which thread is using an object that only one may use at a time.
using User = std::thread::id;

struct ThreadState;

/// Lasts for one call on an area. The constructor raises InvalidState if the call is not safe now.
class Call {
 public:
  enum class Kind : std::uint8_t { local, collective, close };

  explicit Call(Activity& area, Kind kind = Kind::local, User* user = nullptr);
  Call(Activity& area, User& user) : Call(area, Kind::local, &user) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Runs a function of the C interface without the GIL, and raises its error.
  template <class Function, class... Arguments>
  void operator()(Function function, Arguments... arguments) {
    leave_python();
    const transom_status status = function(arguments...);
    enter_python();
    if (status != TRANSOM_SUCCESS || error_ || is_stopped_) fail(status);
  }

  /// The same with the GIL, for a function that is known to return at once.
  template <class Function, class... Arguments>
  void at_once(Function function, Arguments... arguments) {
    if (const transom_status status = function(arguments...); status != TRANSOM_SUCCESS)
      fail(status);
  }

  /// Runs Python code from inside that function. Returns false if it has raised an exception, which
  /// then becomes the call's.
  template <class Body>
  [[nodiscard]] bool call_back(Body body) noexcept {
    enter_python();
    try {
      if (!error_) body();
    } catch (nb::python_error& error) {
      error_.emplace(std::move(error));
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
      error_.emplace();
    }
    leave_python();
    return !error_;
  }

  /// Whether the error is one after which a request may still use its memory.
  [[nodiscard]] bool may_have_left_requests() const noexcept { return may_have_left_requests_; }

  /// For `transom_set_interrupt`. It runs Python's signal handlers.
  static int is_interrupted() noexcept;

 private:
  void leave_python() noexcept;
  void enter_python() noexcept;
  [[noreturn]] void fail(transom_status status);

  Activity& area_;
  ThreadState& caller_;
  Kind kind_;
  User* user_;  // null if it has not taken an object
  PyThreadState* thread_ = nullptr;
  std::optional<nb::python_error> error_;
  bool is_stopped_ = false;
  bool may_have_left_requests_ = false;
};

/// Raises InvalidState if the area is being closed. It is enough for a function of the C interface
/// that takes no lock, and so may run with the GIL.
void require_not_closing(const Activity& area);

/// Ends the calls of all other threads, and refuses them new ones. At the interpreter's exit, it
/// also keeps all objects from now on, so that other ranks can reach them until `MPI_Finalize`.
void stop_other_threads(bool is_exiting);

/// A handle that is to be destroyed, and the Python objects that must last until then.
struct Remains {
  void* handle;
  void (*destroy)(void*);
  std::shared_ptr<Activity> area;
  std::vector<nb::object> kept;
};

/// Destroys it now if that is safe, and otherwise in a later call.
void dispose(Remains remains) noexcept;

/// Owns a handle of the C interface.
template <class T, void (*Destroy)(T*)>
class Handle {
 public:
  explicit Handle(std::shared_ptr<Activity> area) noexcept : area_(std::move(area)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (handle_ == nullptr) return;
    dispose({handle_, [](void* handle) { Destroy(static_cast<T*>(handle)); }, std::move(area_),
             std::move(kept)});
  }

  [[nodiscard]] T* get() const noexcept { return handle_; }
  [[nodiscard]] T** out() noexcept { return &handle_; }
  [[nodiscard]] Activity& activity() const noexcept { return *area_; }
  [[nodiscard]] const std::shared_ptr<Activity>& area() const noexcept { return area_; }

  std::vector<nb::object> kept;  ///< What the handle may use until it is destroyed.

 private:
  T* handle_ = nullptr;
  std::shared_ptr<Activity> area_;
};

}  // namespace transom::python

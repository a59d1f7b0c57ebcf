#include "python/call.hpp"

#include <array>
#include <atomic>
#include <chrono>

namespace transom::python {

/// It is one struct, as each use of a thread-local variable costs a function call here.
struct ThreadState {
  Call* waiting_call = nullptr;  ///< While this thread is in it, without the GIL.
  int entries = 0;
  bool is_in_signal_handler = false;
};

namespace {

thread_local ThreadState this_thread;

nb::handle error_classes;  // a dict, which is kept, as nothing can be imported at exit
int entries = 0;           // the calls and destructors of all threads
std::atomic<std::thread::id> only_thread;
bool has_begun_exit = false;

/// Never destroyed, as it holds Python objects.
std::vector<Remains>& postponed() {
  static auto* const all = new std::vector<Remains>;
  return *all;
}

bool is_stopped() noexcept {
  const std::thread::id only = only_thread.load(std::memory_order_relaxed);
  return only != std::thread::id() && only != std::this_thread::get_id();
}

[[noreturn]] void raise_stopped() {
  if (!has_begun_exit) raise("InvalidState", "another thread has called MPI.Finalize");
  PyErr_SetNone(PyExc_SystemExit);  // which ends a thread silently
  throw nb::python_error();
}

template <class Done>
void sleep_until(Done done) {
  while (!done()) {
    const nb::gil_scoped_release release;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool may_destroy(const Activity& area) noexcept {
  return !has_begun_exit && !this_thread.is_in_signal_handler && !area.is_closing &&
         !is_stopped() && (area.allows_any_thread || area.builder == std::this_thread::get_id());
}

void destroy_postponed() {
  for (Remains& remains : std::exchange(postponed(), {})) dispose(std::move(remains));
}

}  // namespace

void load_error_classes() {
  error_classes = nb::module_::import_("transom._errors").attr("__dict__").attr("copy")().release();
}

void raise(const char* error_class, const std::string& message) {
  const std::string text = message.starts_with("transom: ") ? message : "transom: " + message;
  const auto decoded = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  if (decoded) PyErr_SetObject(nb::object(error_classes[error_class]).ptr(), decoded.ptr());
  throw nb::python_error();
}

void raise(transom_status status) {
  constexpr std::array classes{"Error",       "InvalidArgument", "RouteUnavailable", "InvalidState",
                               "OutOfMemory", "PeerError",       "Timeout",          "CheckError",
                               "MpiError",    "CudaError"};
  raise(classes.at(static_cast<std::size_t>(status) - 1), transom_error_message());
}

void require_not_closing(const Activity& area) {
  if (area.is_closing) raise("InvalidState", "the area is being closed");
}

Call::Call(Activity& area, Kind kind, User* user)
    : area_(area), caller_(this_thread), kind_(kind), user_(user) {
  const std::thread::id self = std::this_thread::get_id();
  if (caller_.is_in_signal_handler)
    raise("InvalidState", "a signal handler cannot call Transom while it interrupts a wait");
  if (!postponed().empty() && !has_begun_exit) destroy_postponed();
  if (kind == Kind::close) sleep_until([&] { return area.destructors == 0; });
  if (is_stopped()) raise_stopped();
  require_not_closing(area);
  if (kind != Kind::local && area.is_in_collective) {
    raise("InvalidState",
          "this rank is already in a collective of the area, on another thread or around a "
          "mailbox's handler. A rank may be in only one at a time");
  }
  if (kind == Kind::close && area.calls != 0)
    raise("InvalidState", "an area cannot be closed while another thread is in a call on it");
  if (user != nullptr) {
    if (*user == self) {
      user_ = nullptr;  // an outer call has it
    } else if (*user != User()) {
      raise("InvalidState",
            "another thread is using this engine, plan or mailbox. Give each thread its own");
    }
    *user = self;
  }
  ++area.calls;
  ++entries;
  ++caller_.entries;
  if (kind != Kind::local) {
    area.is_in_collective = true;
    ++area.collectives_begun;
  }
  area.is_closing = kind == Kind::close;
}

Call::~Call() {
  if (user_ != nullptr) *user_ = User();
  --area_.calls;
  --entries;
  --caller_.entries;
  if (kind_ != Kind::local) area_.is_in_collective = false;
  if (kind_ == Kind::close) area_.is_closing = false;
}

void Call::leave_python() noexcept {
  caller_.waiting_call = this;
  thread_ = PyEval_SaveThread();
}

void Call::enter_python() noexcept {
  PyEval_RestoreThread(thread_);
  caller_.waiting_call = nullptr;
}

void Call::fail(transom_status status) {
  may_have_left_requests_ = status != TRANSOM_ERROR_INVALID_ARGUMENT;
  if (error_) throw nb::python_error(std::move(*error_));
  if (is_stopped_) raise_stopped();
  raise(status);
}

int Call::is_interrupted() noexcept {
  Call* const call = this_thread.waiting_call;
  if (call == nullptr) return 0;
  if (is_stopped()) return call->is_stopped_ = true;
  const bool goes_on = call->call_back([] {
    this_thread.is_in_signal_handler = true;
    const int outcome = PyErr_CheckSignals();
    this_thread.is_in_signal_handler = false;
    if (outcome != 0) throw nb::python_error();
  });
  return goes_on ? 0 : 1;
}

void stop_other_threads(bool is_exiting) {
  has_begun_exit = has_begun_exit || is_exiting;
  only_thread = std::this_thread::get_id();
  sleep_until([] { return entries == this_thread.entries; });
}

void dispose(Remains remains) noexcept {
  Activity& area = *remains.area;
  if (!may_destroy(area)) return postponed().push_back(std::move(remains));
  ++area.destructors;
  ++entries;
  {
    const nb::gil_scoped_release release;
    remains.destroy(remains.handle);
  }
  --area.destructors;
  --entries;
}

}  // namespace transom::python

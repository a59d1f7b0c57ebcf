#pragma once

#include "python/area.hpp"
#include "python/pending_requests.hpp"
#include "python/view.hpp"

namespace transom::python {

/// A host engine or a stream engine. Its requests and its plans on a stream share it.
struct EngineState {
  explicit EngineState(const Area& area) : handle(area.area()) {}
  EngineState(const EngineState&) = delete;
  EngineState& operator=(const EngineState&) = delete;
  ~EngineState() { pending.release_all(handle.kept); }

  [[nodiscard]] bool is_on_stream() const noexcept { return !stream.is_none(); }
  [[nodiscard]] Consumer consumer(const char* call) const noexcept {
    return {call, &handle.activity(), stream};
  }

  Handle<transom_engine, transom_engine_destroy> handle;
  nb::object stream = nb::none();  ///< As DLPack numbers it.
  nb::object stream_owner;         ///< What the application gave for it.
  User user;
  PendingRequests pending;
};

struct Engine {
  std::shared_ptr<EngineState> state;
};

/// An integer that is no transom_op must not become one.
[[nodiscard]] inline transom_op op_of(int op) {
  if (op < TRANSOM_SUM || op > TRANSOM_BIT_XOR)
    raise("InvalidArgument", std::to_string(op) + " is no transom.Op");
  return static_cast<transom_op>(op);
}

}  // namespace transom::python

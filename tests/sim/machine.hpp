/// \file
/// The simulated process: its streams, and when their work runs.
#pragma once

#include "sim/memory.hpp"
#include "sim/shared.hpp"
#include "sim/sim.hpp"

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <utility>

namespace transom::sim {

struct Operation {
  const char* name;
  std::function<void(Bus&)> run{};
  std::vector<Point> after{};
  std::function<bool()> is_open{};  ///< If it is a gate.

  /// If it is a kernel: runs it until it ends, which gives true, or until it only spins.
  std::function<bool(Bus&)> resume{};
  std::uint64_t order = 0;
};

}  // namespace transom::sim

// CUDA's headers leave these for the runtime to define.

struct CUuserObject_st {
  std::shared_ptr<void> owned;
};

struct CUgraph_st {
  using Nodes = std::set<std::size_t>;

  struct Node {
    transom::sim::Operation operation;
    Nodes dependencies;
    bool is_on_origin;  ///< Whether it was captured in the stream that began the capture.
  };

  std::vector<Node> nodes{};
  const CUstream_st* origin = nullptr;
  std::uint64_t id = 0;
  std::vector<std::shared_ptr<void>> retained{};
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  bool is_invalidated = false;
};

struct CUgraphExec_st {
  std::shared_ptr<const CUgraph_st> graph;
  CUstream_st* branches = nullptr;  ///< Runs the nodes that other streams have added.
  transom::sim::Point latest{};     ///< Its launches run one after the other.
};

struct CUstream_st {
  std::size_t index = 0;
  int device = 0;
  bool is_blocking = true;
  bool is_default = false;
  bool is_destroyed = false;
  CUgraph_st* capture = nullptr;
  CUgraph_st::Nodes frontier{};  ///< What its next node will depend on.
  std::uint64_t submitted = 0;
  std::deque<transom::sim::Operation> operations{};
};

struct CUevent_st {
  transom::sim::Control* owner;
  transom::sim::Control::Export* shared;
  std::uint32_t generation;
  int device;
  unsigned flags;
  std::uint64_t capture = 0;  ///< The id of the graph that its latest record went into, if any.
  CUgraph_st::Nodes frontier{};
};

namespace transom::sim {

/// Ends a call with an error.
struct Failure {
  cudaError_t code;
};

/// Work runs under `mutex`: in calls of the runtime, and in a thread, for when the host is
/// elsewhere.
class Machine {
 public:
  static constexpr int devices = 4;
  static constexpr std::size_t device_bytes = std::size_t{1} << 30U;

  static Machine& instance();

  /// The frame of a call: it counts, injects errors, lets work run, and keeps the last error.
  enum class Needs : bool { nothing, context };
  cudaError_t call(const char* name, const std::function<void(Machine&)>& body,
                   Needs needs = Needs::context);

  /// Both report a broken rule. The second also ends the call.
  void report(const std::string& what) const;
  [[noreturn]] void forbid(const std::string& what, cudaError_t code = cudaErrorInvalidValue) const;

  [[nodiscard]] CUstream_st& stream(cudaStream_t handle);
  [[nodiscard]] CUstream_st& new_stream(bool is_blocking);
  [[nodiscard]] Point end_of(const CUstream_st& stream) const {
    return {control, stream.index, stream.submitted};
  }

  /// These report a call that a capture forbids, and invalidate that capture. The first is for a
  /// call that CUDA deems unsafe, unless the thread's mode is relaxed.
  void require_safety(const char* call);
  [[noreturn]] void spoil(CUgraph_st& capture, const std::string& what,
                          cudaError_t code = cudaErrorStreamCaptureUnsupported) const;

  /// Blocks, as a driver does, while too much is waiting. A capturing stream only takes a note.
  Point enqueue(CUstream_st& stream, Operation operation);

  /// The host is polling memory that this writes, which the simulator cannot see.
  void demand_soon(const Point& point);

  /// A host that copies the same device memory again and again is spinning on it.
  void note_read(const void* address) {
    reads_ = std::exchange(last_read_, address) == address ? reads_ + 1 : 0;
    if (reads_ >= 64) hurry();
  }

  /// Whether it has been reached. If not, it will be.
  [[nodiscard]] bool query(const Point& point);

  void wait(const Point& point);
  void wait_for_device();

  /// Nothing ever completes again.
  void lose_context(cudaError_t code = cudaErrorIllegalAddress) { sticky_ = code; }

  [[nodiscard]] Control::Export& new_export();
  void retire(Control::Export& shared);
  [[nodiscard]] IpcHandle ipc_handle_for(const Control::Export& shared) const;

  /// The other process's state. Refuses a handle that is this one's, another host's, or stale.
  [[nodiscard]] Control& open(const IpcHandle& ipc);

  std::recursive_mutex mutex;
  Settings settings;
  std::mt19937 random{std::random_device()()};
  Control* control;
  Regions regions;
  std::list<CUstream_st> streams;
  std::set<CUevent_st*> events;
  std::map<std::string, std::size_t, std::less<>> calls;
  std::map<std::string, std::pair<cudaError_t, std::size_t>, std::less<>> injected;
  std::size_t host_waits = 0;
  std::array<std::size_t, devices> context_uses{};
  std::set<std::pair<int, const void*>> loaded_kernels;  ///< With their devices.
  std::string* watch = nullptr;
  bool forgives_leaks = false;
  std::size_t graphs = 0;
  std::uint64_t captures = 0;
  std::size_t communicators = 0;  ///< NCCL's.
  bool breaks_nccl = false;

  static thread_local int device;
  static thread_local cudaError_t last_error;
  static thread_local cudaStreamCaptureMode capture_mode;

 private:
  using Clock = std::chrono::steady_clock;

  Machine();
  void inject(const char* name);
  void spin_until(const std::function<bool()>& is_done);
  void work();
  void step();
  void hurry();
  [[nodiscard]] bool is_wanted(const CUstream_st& stream) const;
  [[nodiscard]] bool try_run(CUstream_st& stream, bool& has_news);
  [[nodiscard]] CUstream_st* oldest();
  [[nodiscard]] std::string who_waits() const;

  int control_file_;
  std::map<pid_t, Control*> peers_;
  std::vector<std::uint32_t> free_exports_;
  std::uint32_t exports_ = 0;
  std::array<CUstream_st*, devices> legacy_{};
  std::vector<CUstream_st*> busy_;
  std::deque<std::pair<Clock::time_point, Point>> soon_;
  const void* last_read_ = nullptr;
  std::size_t reads_ = 0;
  std::uint64_t order_ = 0;
  std::size_t pending_ = 0;
  cudaError_t sticky_ = cudaSuccess;
  std::condition_variable_any has_work_;
};

}  // namespace transom::sim

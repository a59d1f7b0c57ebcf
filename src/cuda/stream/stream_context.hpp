#pragma once

#include "core/util/completion_source.hpp"
#include "cuda/runtime/capture.hpp"
#include "cuda/stream/copy_enqueuer.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/event_ring.hpp"

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail::gpu {

/// Tells the application's stream engines apart.
enum class EngineId : std::uint64_t { none };

/// Who has borrowed a StreamContext: one of those engines, or a plan that was built from it.
struct StreamUser {
  [[nodiscard]] static StreamUser new_engine() noexcept;
  [[nodiscard]] bool is_plan_of(EngineId id) const noexcept { return is_plan && engine == id; }

  EngineId engine = EngineId::none;
  bool is_plan = false;
};

/// A CUDA stream with its events and scratch memory. Only one thread at a time may enqueue.
class StreamContext final : public CompletionSource {
 public:
  /// While one lives, the context knows whether its stream is capturing a graph. If so, its
  /// requests go into that graph and record no event.
  class CallScope {
   public:
    CallScope(StreamContext& stream, const char* call);
    CallScope(const CallScope&) = delete;
    CallScope& operator=(const CallScope&) = delete;
    ~CallScope();

   private:
    StreamContext& stream_;
  };

  explicit StreamContext(DeviceEnv& env) : env_(env), enqueuer_(env, events_) {}

  /// Where requests go now, which may be a stream of the library's that stands in for this one.
  [[nodiscard]] cudaStream_t handle() const noexcept { return handle_; }
  [[nodiscard]] EventRing& events() noexcept { return events_; }
  [[nodiscard]] StreamUser user() const noexcept { return user_; }

  [[nodiscard]] bool is_capturing() const noexcept { return graph_ != nullptr; }

  /// Throws InvalidState if the stream is capturing; see `refuse_capture`.
  void forbid_capture(std::string_view why = needs_the_host) const {
    if (is_capturing()) refuse_capture(call_, why);
  }

  /// Keeps an object for as long as the graph that the stream is capturing can run.
  void retain_in_graph(std::shared_ptr<const void> owned) { retain(graph_, std::move(owned)); }

  void copy(const CopyPlan& plan, const MemoryTypes& types, Operation operation = {}) {
    is_capturing() ? enqueuer_.capture(call_, plan, types, operation, handle_)
                   : enqueuer_.copy(plan, types, operation, handle_);
  }

  /// Copies between the host and the device now, whatever the stream is doing.
  void copy_aside(std::uintptr_t to, std::uintptr_t from, std::size_t bytes, Side on_device);

  SequenceNumber record() {
    BufferRefs none;
    return is_capturing() ? in_a_graph : events_.record(handle_, none);
  }

  /// The buffers in `refs` stay alive until the stream has passed the end of the request, or for as
  /// long as its graph can run.
  void begin_request(BufferRefs&& refs) { refs_.take_from(refs); }
  SequenceNumber end_request();

  /// Ends a request that a failure has cut short, after whatever it has enqueued, if CUDA allows.
  void abandon_request() noexcept;

  /// Runs `work` with a stream of the library's in place of this one, ordered after it. This is
  /// needed outside an engine's calls, when its stream may be destroyed or be another thread's.
  void on_side_stream(const std::function<void()>& work);

  /// Makes the stream's later work wait for the side stream.
  void rejoin() {
    if (side_sequence_ != 0) events_.make_wait(handle_, std::exchange(side_sequence_, 0));
  }

  /// From `fork` until `join`, requests go to a branch: a stream that follows the earlier work of
  /// this one, and runs beside its later work. See `StreamPool::add_branch`. `join` throws
  /// InvalidState if the capture of the `fork` has ended.
  void fork();
  void join();
  [[nodiscard]] bool is_forked() const noexcept { return handle_ != trunk_; }

  /// Joins after an error, if CUDA allows.
  void abandon_branch() noexcept;

  /// The same, but only in a capture. That shows that the application's stream still exists.
  void abandon_captured_branch() noexcept;

  /// Blocks the host until the stream has passed `sequence`, or all work that is in it now.
  void await(SequenceNumber sequence);
  void synchronize() { await(record()); }

  /// After the area has failed, waits until none of the stream's work can run any more. Returns
  /// false if the stream may instead be stuck on an event of a lost GPU.
  [[nodiscard]] bool drain_after_error();

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override { wait(rank, sequence); }

 private:
  friend class StreamPool;

  /// The number of every captured request.
  static constexpr SequenceNumber in_a_graph = UINT64_MAX;

  static void require_enqueued(SequenceNumber sequence);

  /// Makes the later work of `follower` wait for the earlier work of `leader`.
  void order(cudaStream_t leader, cudaStream_t follower);

  DeviceEnv& env_;
  Stream own_stream_;
  Stream side_stream_;
  Stream branch_;
  Event link_ = make_event();
  StreamUser user_;
  cudaStream_t trunk_ = nullptr;
  cudaStream_t handle_ = nullptr;
  const char* call_ = "a request";
  cudaGraph_t graph_ = nullptr;
  SequenceNumber side_sequence_ = 0;
  Scratch aside_{allocate_pinned};
  EventRing events_;
  CopyEnqueuer enqueuer_;
  BufferRefs refs_;
};

/// Owns an area's StreamContexts. They live as long as the area, so pointers to them stay valid,
/// and an engine that reuses an earlier engine's context allocates and frees nothing.
class StreamPool {
 public:
  explicit StreamPool(DeviceEnv& env) : env_(env) {}

  /// Returns a context with a new stream of the library's.
  [[nodiscard]] StreamContext& make();

  /// Returns a context for an application's stream. Give it back once its last event has passed.
  [[nodiscard]] StreamContext& borrow(cudaStream_t handle, StreamUser user);
  void release(StreamContext& stream);

  /// Lets a context fork.
  void add_branch(StreamContext& stream);

  /// Call this before capturing a spin. A graph may run its branches one after the other in any
  /// order, so the spin could otherwise keep a branch from sending what its peer waits for.
  void follow_branches(StreamContext& spinner);

  /// Selects the library's own streams, or all.
  enum class Which : bool { own, all };

  /// Blocks the host until those streams have passed their latest events.
  void await(Which which);

  /// The same for the plans of an engine, whose work may be in a branch of its stream.
  void await_plans_of(EngineId engine);

  void drain_after_error(Which which);

  /// Whether all streams have passed their latest events. Throws if the GPU has failed.
  [[nodiscard]] bool are_idle();

 private:
  [[nodiscard]] StreamContext& add();
  [[nodiscard]] StreamContext* at(std::size_t index);

  DeviceEnv& env_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<StreamContext>> all_;
  std::vector<StreamContext*> spare_;
};

}  // namespace transom::detail::gpu

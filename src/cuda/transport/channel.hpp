#pragma once

#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/device_context.hpp"
#include "cuda/transport/staging/control_message.hpp"

#include <optional>
#include <unordered_map>

namespace transom::detail::gpu {

/// Enqueues one stream engine's checked requests. A copy whose remote side this process can address
/// goes straight into the stream, and any other is staged through an OriginEndpoint. A transport
/// that carries some requests in another way derives from this class.
///
/// The area owns the channel, which passes with its StreamContext from one engine to the next. All
/// calls but `fence` and `release` must be made within `DeviceEnv::guard`.
class StreamChannel {
 public:
  /// A copy of at least one byte.
  struct Copy {
    const CopyPlan& plan;
    Side remote;
    int rank;
    const BufferBase* buffer;              ///< Of the remote side, if it is in one.
    std::optional<RemoteBufferId> staged;  ///< If set, remote addresses are offsets in it.
    MemoryTypes types;                     ///< Not set for a staged side.
    const SignalState* signal = nullptr;
    Operation operation{};
  };

  StreamChannel(DeviceContext& context, StreamContext& stream)
      : context_(context), stream_(stream) {}
  StreamChannel(const StreamChannel&) = delete;
  StreamChannel& operator=(const StreamChannel&) = delete;
  virtual ~StreamChannel() = default;

  /// The buffers in `refs` stay alive until the stream has passed the copy.
  virtual Request copy(const Copy& copy, BufferRefs&& refs);

  /// These start the requests that were deferred to the next fence. The second is for use outside
  /// the engine's calls; see `StreamContext::on_side_stream`.
  virtual void submit_pending() {}
  virtual void submit_pending_aside() {}

  /// The signal arrives after all earlier requests to that rank.
  virtual void signal(const SignalState& signal_state, int rank);
  [[nodiscard]] bool signals_by_staging(const SignalState& signal_state, int rank);

  /// These order the stream's later work after a signal, the second only if it has come.
  void await(SignalState& signal_state, std::uint64_t count, Count kind = Count::total);
  [[nodiscard]] bool try_await(SignalState& signal_state, std::uint64_t count);

  virtual void fence();

  /// Throws InvalidState if the stream is capturing, and this channel's requests cannot be
  /// captured.
  virtual void check_capture() const {}

  /// A staged put is posted once MPI has been given it, and complete once its target has the data.
  /// The first two also cover all plans that were built from the application's engine.
  [[nodiscard]] bool are_puts_posted() const;
  void wait_posted();
  void complete_remote();

  /// What a wait on this channel must poll.
  [[nodiscard]] PollMode poll_mode() const;

  /// Called when the engine is destroyed, after the stream has passed all its requests.
  virtual void release();

 protected:
  enum class BarrierTime : bool { at_once, after_the_stream };

  /// Orders the stream's later work after all staged requests, and runs a barrier of the hosts.
  /// Throws on every rank if the area has failed on any.
  void barrier_for_fence(BarrierTime when);

  DeviceContext& context_;
  StreamContext& stream_;

 private:
  void fence_by_events();
  void capture_fence();
  [[nodiscard]] OriginEndpoint& endpoint(int rank);

  std::unordered_map<int, OriginEndpoint*> endpoints_;
};

inline constexpr const char* staged_request = "a staged request";

}  // namespace transom::detail::gpu

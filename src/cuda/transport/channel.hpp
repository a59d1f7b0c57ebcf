#pragma once

#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/device_context.hpp"
#include "cuda/transport/staging/control_message.hpp"

#include <optional>
#include <unordered_map>

namespace transom::detail::gpu {

/// One stream engine's requests, once they are checked. A copy whose far side this process can
/// address goes into the stream as it is, and any other through a lane to that rank. A route with
/// another way for some of them derives from it.
///
/// It belongs to its area, and goes with its queue from one engine to the next. All calls but
/// `fence` and `release` are for within `DeviceEnv::guard`.
class StreamChannel {
 public:
  /// Of at least one byte.
  struct Copy {
    const CopyPlan& plan;
    Side remote;
    int rank;
    const BufferBase* buffer;              ///< Of the far end, if it is in one.
    std::optional<RemoteBufferId> staged;  ///< If so, that end's addresses are offsets in it.
    MemoryTypes types;                     ///< But for a staged one.
    const SignalState* signal = nullptr;
  };

  StreamChannel(DeviceContext& context, StreamContext& stream)
      : context_(context), stream_(stream) {}
  StreamChannel(const StreamChannel&) = delete;
  StreamChannel& operator=(const StreamChannel&) = delete;
  virtual ~StreamChannel() = default;

  /// The pins are kept until the stream has passed it.
  virtual Request copy(const Copy& copy, BufferRefs&& refs);

  /// Both start the requests that are being held back for a fence. The second is for outside the
  /// engine's calls; see `StreamContext::on_side_stream`.
  virtual void submit_pending() {}
  virtual void submit_pending_aside() {}

  /// After all earlier requests to that rank.
  virtual void signal(const SignalState& signal_state, int rank);
  [[nodiscard]] bool signals_by_staging(int rank);
  void await(SignalState& signal_state, std::uint64_t count);

  virtual void fence();

  /// Whether MPI has been given all staged puts; and waits for that, and for them to land.
  [[nodiscard]] bool are_puts_posted() const;
  void wait_posted();
  void complete_remote();

  /// What ends its waits.
  [[nodiscard]] PollMode poll_mode() const;

  /// Its engine has gone, and the stream has passed all its requests.
  virtual void release();

 protected:
  enum class BarrierTime : bool { at_once, after_the_stream };

  /// Makes the stream's later work follow all staged requests, and meets the other ranks' hosts.
  /// Throws on every rank if the area has failed on any.
  void barrier_for_fence(BarrierTime when);

  DeviceContext& context_;
  StreamContext& stream_;

 private:
  [[nodiscard]] OriginEndpoint& endpoint(int rank);

  std::unordered_map<int, OriginEndpoint*> endpoints_;
};

inline constexpr const char* staged_request = "a staged request";

}  // namespace transom::detail::gpu

#pragma once

#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/staging/control_message.hpp"

#include <optional>
#include <unordered_map>

namespace transom::detail::gpu {

class OutboundLane;
class Works;

/// One stream engine's requests, once they are checked. A copy whose far side this process can
/// address goes into the stream as it is, and any other through a lane to that rank. A route with
/// another way for some of them derives from it.
///
/// It belongs to its area, and goes with its queue from one engine to the next. All calls but
/// `fence` and `dismiss` are for within `Site::guard`.
class StreamChannel {
 public:
  /// Of at least one byte.
  struct Copy {
    const CopyPlan& plan;
    End far;
    int rank;
    const Owner* buffer;              ///< Of the far end, if it is in one.
    std::optional<FarBuffer> staged;  ///< If so, that end's addresses are offsets in it.
    Residences ends;                  ///< But for a staged one.
    const Tally* signal = nullptr;
  };

  StreamChannel(Works& works, Queue& queue) : works_(works), queue_(queue) {}
  StreamChannel(const StreamChannel&) = delete;
  StreamChannel& operator=(const StreamChannel&) = delete;
  virtual ~StreamChannel() = default;

  /// The pins are kept until the stream has passed it.
  virtual Request copy(const Copy& copy, Pins&& pins);

  /// Both start the requests that are being held back for a fence. The second is for outside the
  /// engine's calls; see `Queue::aside`.
  virtual void push() {}
  virtual void push_aside() {}

  /// After all earlier requests to that rank.
  virtual void signal(const Tally& tally, int rank);
  [[nodiscard]] bool signals_by_lane(int rank);
  void await(Tally& tally, std::uint64_t count);

  virtual void fence();

  /// Whether MPI has been given all staged puts; and waits for that, and for them to land.
  [[nodiscard]] bool have_puts_left() const;
  void send_off();
  void land();

  /// What ends its waits.
  [[nodiscard]] Awaited awaited() const;

  /// Its engine has gone, and the stream has passed all its requests.
  virtual void dismiss();

 protected:
  enum class Meeting : bool { at_once, after_the_stream };

  /// Makes the stream's later work follow all staged requests, and meets the other ranks' hosts.
  /// Throws on every rank if the area has failed on any.
  void meet_for_fence(Meeting when);

  Works& works_;
  Queue& queue_;

 private:
  [[nodiscard]] OutboundLane& lane(int rank);

  std::unordered_map<int, OutboundLane*> lanes_;
};

inline constexpr const char* staging = "a staged request";

}  // namespace transom::detail::gpu

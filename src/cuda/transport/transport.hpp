/// \file
/// The interface of a route that carries part of the stream engines' traffic, such as NCCL.
#pragma once

#include "cuda/transport/channel.hpp"

#include <functional>
#include <memory>
#include <span>

namespace transom::detail::gpu {

/// One device area's use of such a route. Building one is collective.
class StreamTransport {
 public:
  /// Device memory that goes to another rank, or comes from one.
  struct Message {
    int rank;
    std::span<std::byte> memory;
  };

  /// The sends and receives of two ranks match in order, and must have equal sizes.
  struct Messages {
    std::vector<Message> sends;
    std::vector<Message> receives;

    void clear() noexcept {
      sends.clear();
      receives.clear();
    }
  };

  StreamTransport() = default;
  StreamTransport(const StreamTransport&) = delete;
  StreamTransport& operator=(const StreamTransport&) = delete;
  virtual ~StreamTransport() = default;

  [[nodiscard]] virtual std::shared_ptr<StreamChannel> open_channel(StreamContext& stream) = 0;

  /// Messages have no tags, so an exchange first synchronizes with its peers on the host. It does
  /// both within one `step`. Throws InvalidState if another thread is in a step.
  virtual void run_exclusively(const char* operation, const std::function<void()>& step) = 0;

  /// Enqueues the messages as one operation. Call it within `DeviceEnv::guard`.
  virtual void exchange(StreamContext& stream, const Messages& messages) = 0;

  /// Collective, once all ranks have drained or failed. Only the destructor may follow.
  virtual void shutdown() = 0;
};

/// Collective. Returns null unless the host area asks for a route that has a StreamTransport.
[[nodiscard]] std::unique_ptr<StreamTransport> make_stream_transport(
    DeviceContext& context, const DeviceWindowAreaOptions& options);

}  // namespace transom::detail::gpu

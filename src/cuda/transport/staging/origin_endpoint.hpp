#pragma once

#include "core/util/completion_source.hpp"
#include "cuda/transport/staging/pipeline.hpp"

#include <deque>

namespace transom::detail::gpu {

/// One engine's staged requests to one rank, which carries them out in order. When the engine has
/// gone, a later one takes the lane over. A ticket is the number of a chunk.
class OriginEndpoint final : public CompletionSource {
 public:
  /// A copy of at least one byte, whose addresses at the far end are offsets in that buffer.
  struct Copy {
    const CopyPlan& plan;
    MemoryType local;
    RemoteBufferId remote;
  };

  enum class Scope : std::uint8_t { all, to_host_buffers, of_released_engines };

  OriginEndpoint(StagingPool& pool, int rank, std::uint32_t id);

  // These lock the depot themselves, and may hold the host.

  SequenceNumber put(StreamContext& stream, const Copy& copy, const SignalState* signal);
  void notify(StreamContext& stream, const SignalKey& signal);

  /// The queue's later work follows these, and so all earlier chunks.
  void get(StreamContext& stream, const Copy& copy);
  void flush_in_stream(StreamContext& stream);

  /// Whether its engine's later work follows all its chunks.
  [[nodiscard]] bool is_drained();

  /// Whether MPI has been given all its chunks.
  [[nodiscard]] bool is_posted();

  /// Asks for a receipt if need be.
  [[nodiscard]] bool is_delivered(SequenceNumber sequence);
  [[nodiscard]] bool is_all_delivered();

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override;

  // These need the depot locked.

  void handle(const ControlMessage& message);
  bool advance();
  [[nodiscard]] bool is_idle() const noexcept { return out_.is_idle() && in_.is_idle(); }

  /// Gives it to an engine, unless one has it.
  [[nodiscard]] bool try_acquire() noexcept { return !std::exchange(is_acquired_, true); }
  void release() noexcept;

  /// The latest chunk of those in a scope.
  [[nodiscard]] SequenceNumber latest_of(Scope scope) const noexcept;

 private:
  template <class Fill>
  SequenceNumber send(StreamContext& stream, const SendPipeline::Size& size, const Command& command,
                      Fill&& fill);
  [[nodiscard]] std::string describe_wait() const;
  void unpack_replies(StreamContext& stream);
  void await_replies(StreamContext& stream);

  template <class Done>
  void wait_until(Done&& done);

  StagingPool& pool_;
  int rank_;
  SendPipeline out_;
  RecvPipeline in_;

  struct Reply {
    CopyPlan plan;
    MemoryType local;
  };
  std::deque<Reply> replies_;  // those to come

  SequenceNumber followed_ = 0;  // by its engine's stream
  SequenceNumber delivered_ = 0;
  SequenceNumber queried_ = 0;
  SequenceNumber to_host_ = 0;
  SequenceNumber inherited_ = 0;
  bool is_acquired_ = true;
};

}  // namespace transom::detail::gpu

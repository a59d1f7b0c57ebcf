#pragma once

#include "core/util/completion_source.hpp"
#include "cuda/transport/staging/pipeline.hpp"

#include <deque>

namespace transom::detail::gpu {

/// Sends one engine's staged requests to one rank, which executes them in order. After the engine
/// is destroyed, a later one reuses the endpoint. A request's sequence number is that of a chunk.
class OriginEndpoint final : public CompletionSource {
 public:
  /// A copy of at least one byte, whose remote addresses are offsets in the buffer `remote`.
  struct Copy {
    const CopyPlan& plan;
    MemoryType local;
    RemoteBufferId remote;
    Operation operation{};
  };

  enum class Scope : std::uint8_t { all, to_host_buffers, of_released_engines };

  OriginEndpoint(StagingPool& pool, int rank, std::uint32_t id);

  // These lock the pool's mutex themselves, and may block the host.

  SequenceNumber put(StreamContext& stream, const Copy& copy, const SignalState* signal);
  void notify(StreamContext& stream, const SignalKey& signal);

  /// The stream's later work is ordered after these, and so after all earlier chunks.
  void get(StreamContext& stream, const Copy& copy);
  void flush_in_stream(StreamContext& stream);

  /// Whether the engine's later work is already ordered after all chunks.
  [[nodiscard]] bool is_drained();

  /// Whether MPI has been given all chunks.
  [[nodiscard]] bool is_posted();

  /// These ask the target for a receipt if necessary.
  [[nodiscard]] bool is_delivered(SequenceNumber sequence);
  [[nodiscard]] bool is_all_delivered();

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override;

  // The caller of these must hold the pool's mutex.

  void handle(const ControlMessage& message);
  bool advance();
  [[nodiscard]] bool is_idle() const noexcept { return out_.is_idle() && in_.is_idle(); }

  /// Reserves the endpoint for an engine. Returns false if another engine has it.
  [[nodiscard]] bool try_acquire(StreamUser user) noexcept;
  void release() noexcept;

  /// Whether it holds chunks of a plan of that engine's that MPI has not been given.
  [[nodiscard]] bool holds_back_plan_of(EngineId engine) const noexcept;

  [[nodiscard]] SequenceNumber latest_of(Scope scope) const noexcept;

 private:
  template <class Fill>
  SequenceNumber send(StreamContext& stream, const SendPipeline::Size& size, const Command& command,
                      Fill&& fill);
  [[nodiscard]] bool has_unposted() const noexcept {
    return out_.chunk_queue().started() != out_.sent();
  }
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
  std::deque<Reply> replies_;  // those still expected

  SequenceNumber followed_ = 0;  // the last chunk that the engine's stream waits for
  SequenceNumber delivered_ = 0;
  SequenceNumber queried_ = 0;
  SequenceNumber to_host_ = 0;
  SequenceNumber inherited_ = 0;
  StreamUser user_{};
  bool is_acquired_ = false;
};

}  // namespace transom::detail::gpu

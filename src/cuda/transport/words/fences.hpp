#pragma once

#include "cuda/transport/words/rounds.hpp"
#include "mpi/sync/call_name.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace transom::detail::gpu {

class DeviceContext;

/// Fences by words, each of which is one kernel. All ranks must be direct to each other.
///
/// A set of words counts its rounds itself, so it must run them in the same order on all ranks. The
/// fences that hosts enqueue therefore follow each other, whatever their streams. A fence in a
/// graph may run at any time, and has a set of its own until the graph is destroyed.
class WordFences {
 public:
  explicit WordFences(DeviceContext& context) : context_(context) {}

  /// Runs as part of `collective`, and must come before `enqueue`.
  void prepare(StreamContext& stream, CallName collective) {
    enqueued_ = make_words(stream, collective);
  }

  /// Call it within `DeviceEnv::guard`.
  void enqueue(StreamContext& stream);

  /// Collective, after a barrier of the hosts. Adds a fence to the graph that the stream is
  /// capturing.
  void capture(StreamContext& stream);

 private:
  struct Captured {
    RoundWords words;
    std::weak_ptr<const void> graph;
  };

  /// Collective. The words last as long as the area.
  [[nodiscard]] RoundWords make_words(StreamContext& stream, CallName collective);
  void launch_barrier(const RoundWords& words, StreamContext& stream) const;

  DeviceContext& context_;
  std::optional<RoundWords> enqueued_;
  StreamContext* latest_stream_ = nullptr;
  SequenceNumber latest_ = 0;
  std::vector<Captured> captured_;
};

}  // namespace transom::detail::gpu

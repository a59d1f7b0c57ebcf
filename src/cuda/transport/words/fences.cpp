#include "cuda/transport/words/fences.hpp"

#include "cuda/stream/kernel/launch.hpp"
#include "cuda/transport/calls.hpp"
#include "cuda/transport/device_context.hpp"

namespace transom::detail::gpu {

void WordFences::enqueue(StreamContext& stream) {
  if (latest_stream_ != nullptr && latest_stream_ != &stream)
    latest_stream_->events().make_wait(stream.handle(), latest_);
  launch_barrier(enqueued_.value(), stream);
  latest_stream_ = &stream;
  latest_ = stream.record();
}

void WordFences::capture(StreamContext& stream) {
  std::vector<std::uint64_t> in_use(captured_.size() / 64 + 1);
  for (std::size_t i = 0; i < captured_.size(); ++i)
    in_use[i / 64] |= std::uint64_t{!captured_[i].graph.expired()} << i % 64;
  context_.host.collectives.allreduce_or(calls::captured_fence, in_use);
  std::size_t free = 0;
  while ((in_use[free / 64] >> free % 64 & 1U) != 0) ++free;
  if (free == captured_.size())
    captured_.push_back({make_words(stream, calls::captured_fence), {}});

  context_.env.guard([&] {
    const auto token = std::make_shared<char>();
    captured_[free].graph = token;
    stream.retain_in_graph(token);
    context_.streams.follow_branches(stream);
    launch_barrier(captured_[free].words, stream);
  });
}

RoundWords WordFences::make_words(StreamContext& stream, CallName collective) {
  const Team& team = context_.env.team;
  std::optional<DeviceScope> scope;
  all_or_none(team, [&] { scope.emplace(context_.env.device); });
  std::vector<RoundWords::Neighbour> others;
  for (int rank = 0; rank < team.size(); ++rank) {
    const int slot = team.rank() - (rank < team.rank() ? 1 : 0);
    if (rank != team.rank()) others.push_back({rank, static_cast<std::size_t>(slot)});
  }
  const DeviceBlock block =
      context_.allocator.take(RoundWords::bytes(others.size()), alignof(Rounds));
  if (!context_.pairs.is_complete()) {
    context_.allocator.release(block);
    throw InvalidState(concat(collective.text(), " needs words that all ranks map, but CUDA IPC ",
                              "has just failed between two of them"));
  }
  std::optional<RoundWords> words;
  context_.env.attempt([&] { words.emplace(team, stream, block, others); });
  context_.barrier(collective);
  return words.value();
}

void WordFences::launch_barrier(const RoundWords& words, StreamContext& stream) const {
  if (context_.env.team.size() == 1) return;
  launch(Barrier{{words.neighbours(), context_.env.watch}}, 1, words.threads(), stream.handle());
}

}  // namespace transom::detail::gpu

#pragma once

#include "core/util/completion_source.hpp"
#include "cuda/transport/staging/pipeline.hpp"

#include <deque>
#include <optional>

namespace transom::detail::gpu {

/// One engine's staged requests to one rank, which carries them out in order. When the engine has
/// gone, a later one takes the lane over. A ticket is the number of a chunk.
class OutboundLane final : public Tracker {
 public:
  /// A copy of at least one byte, whose addresses at the far end are offsets in that buffer.
  struct Copy {
    const CopyPlan& plan;
    Residence near;
    FarBuffer far;
  };

  enum class Scope : std::uint8_t { all, to_host_buffers, of_gone_engines };

  OutboundLane(Depot& depot, int rank, std::uint32_t id);

  // These lock the depot themselves, and may hold the host.

  Ticket put(Queue& queue, const Copy& copy, const std::optional<SignalKey>& signal);
  void notify(Queue& queue, const SignalKey& signal);

  /// The queue's later work follows these, and so all earlier chunks.
  void get(Queue& queue, const Copy& copy);
  void flush_in_stream(Queue& queue);

  /// Whether its engine's later work follows all its chunks.
  [[nodiscard]] bool is_quiet();

  /// Whether MPI has been given all its chunks.
  [[nodiscard]] bool has_left();

  /// Asks for a receipt if need be.
  [[nodiscard]] bool has_landed(Ticket ticket);
  [[nodiscard]] Ticket latest();

  bool test(int rank, Ticket ticket) override;
  void wait(int rank, Ticket ticket) override;
  void wait_source(int rank, Ticket ticket) override;

  // These need the depot locked.

  void take(const Note& note);
  bool advance();
  [[nodiscard]] bool is_idle() const noexcept { return out_.is_idle() && in_.is_idle(); }

  /// Gives it to an engine, unless one has it.
  [[nodiscard]] bool try_hire() noexcept { return !std::exchange(is_hired_, true); }
  void dismiss() noexcept;

  /// The latest chunk of those in a scope.
  [[nodiscard]] Ticket latest_of(Scope scope) const noexcept;

 private:
  template <class Fill>
  Ticket send(Queue& queue, const Outlet::Size& size, const Task& task, Fill&& fill);
  [[nodiscard]] std::string describe_wait() const;
  void collect(Queue& queue);
  void await_replies(Queue& queue);

  template <class Done>
  void wait_until(Done&& done);

  Depot& depot_;
  int rank_;
  std::uint32_t id_;
  Outlet out_;
  Inlet in_;

  struct Reply {
    CopyPlan plan;
    Residence near;
  };
  std::deque<Reply> replies_;  // those to come

  Ticket followed_ = 0;  // by its engine's stream
  Ticket landed_ = 0;
  Ticket queried_ = 0;
  Ticket to_host_ = 0;
  Ticket inherited_ = 0;
  bool is_hired_ = true;
};

}  // namespace transom::detail::gpu

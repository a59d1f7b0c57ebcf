// A benchmark: puts by the gasnet route against GASNet's own, between the first and
// the last rank, into the same memory. The two take turns, and the median turn is reported.
#include "mpi/runtime/progress_hook.hpp"
#include "mpi/transport/gasnet/gasnet_ex.hpp"
#include "mpi/transport/gasnet/segment.hpp"
#include "mpi/window/window.hpp"

#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <vector>

namespace {

using namespace transom;
using detail::gasnet::conduit::job;

constexpr std::size_t turns = 41;
constexpr std::size_t stream_bytes = std::size_t{4} << 20U;

/// A step is `puts` of `bytes` each, and a wait for them all.
struct Work {
  const char* name;
  std::size_t bytes;
  std::size_t puts;
};

class Contest {
 public:
  void run(const Work& work) {
    const auto by_transom = [&] {
      for (std::size_t at = 0; at < work.puts * work.bytes; at += work.bytes) {
        dma_.put(inbox_.on(last_).slice(at, work.bytes), view(source_).slice(at, work.bytes));
      }
      dma_.flush();
    };
    const auto by_gasnet = [&, to = address_at_last()] {
      auto* const remote = detail::to_pointer<char>(to.address);
      if (work.puts == 1) {
        gex_RMA_PutBlocking(job, to.process, remote, source_.data(), work.bytes, 0);
        return;
      }
      for (std::size_t at = 0; at < work.puts * work.bytes; at += work.bytes) {
        gex_RMA_PutNBI(job, to.process, remote + at, &source_[at], work.bytes, GEX_EVENT_DEFER, 0);
      }
      gex_NBI_Wait(GEX_EC_PUT, 0);
    };

    std::size_t steps = 1;
    while (take_turn(work, by_gasnet, steps, Server::gasnet) < 0.004) steps *= 2;
    std::vector<double> own;
    std::vector<double> theirs;
    for (std::size_t turn = 0; turn < turns; ++turn) {
      own.push_back(take_turn(work, by_transom, steps, Server::transom));
      theirs.push_back(take_turn(work, by_gasnet, steps, Server::gasnet));
    }
    const auto median = [&](std::vector<double>& seconds) {
      std::ranges::sort(seconds);
      return seconds[turns / 2] / static_cast<double>(steps * work.puts) * 1e6;
    };
    if (area_.rank() != 0) return;
    std::printf("%-10s %8zu B   Transom %9.3f us   GASNet %9.3f us   %.2f times its time\n",
                work.name, work.bytes, median(own), median(theirs), median(own) / median(theirs));
  }

 private:
  enum class Server : bool { gasnet, transom };

  [[nodiscard]] detail::gasnet::Address address_at_last() const {
    const detail::GlobalPtr place = detail::Access::inside(inbox_.on(last_));
    const auto& buffer = static_cast<const detail::Allocation&>(*place.buffer);
    const auto& plot = static_cast<const detail::gasnet::GasnetSegment&>(*buffer.window->segment());
    return plot.base_for(last_, 0, 0).value() + buffer.part(last_).offset;
  }

  /// The target waits as that contender's users do, for the last byte of the inbox to change.
  template <class Step>
  double take_turn(const Work& work, const Step& step, std::size_t steps, Server server) {
    std::ranges::fill(source_, ++stamp_);
    dma_.fence();
    // GASNet calls MPI under a lock, which the hook's own poll of GASNet would take again.
    std::optional<detail::progress_hook::Suspension> recess;
    if (server == Server::gasnet) recess.emplace();
    if (area_.rank() != 0) steps = 0;
    double seconds = -MPI_Wtime();
    for (std::size_t i = 0; i < steps; ++i) step();
    seconds += MPI_Wtime();

    if (server == Server::transom) {
      if (area_.rank() == 0) dma_.notify(last_, over_);
      if (area_.rank() == last_) dma_.wait(over_, ++signals_);
    } else if (area_.rank() == 0) {
      dma_.put_value(inbox_.on(last_).slice(stream_bytes, 1), stamp_).wait();
    } else if (area_.rank() == last_) {
      const std::atomic_ref end(inbox_.span().back());
      while (end.load() != stamp_) gasnet_AMPoll();
    }
    recess.reset();
    dma_.fence();
    const auto is_new = [&](char byte) { return byte == stamp_; };
    if (area_.rank() == last_ &&
        !std::ranges::all_of(inbox_.span().first(work.puts * work.bytes), is_new)) {
      std::fprintf(stderr, "wrong data in %s of %zu B\n", work.name, work.bytes);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    inbox_.span().back() = stamp_;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
  }

  WindowArea area_{MPI_COMM_WORLD, {.route = Route::gasnet}};
  Engine dma_{area_};
  int last_ = area_.size() - 1;
  SharedBuffer<char> inbox_ = area_.allocate<char>(stream_bytes + 1);
  Signal over_ = area_.signal();
  std::uint64_t signals_ = 0;
  std::vector<char> source_ = std::vector<char>(stream_bytes);
  char stamp_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Contest contest;
  for (const std::size_t bytes : {8U, 4096U}) contest.run({"latency", bytes, 1});
  for (const std::size_t bytes : {65536U, 1048576U}) {
    contest.run({"bandwidth", bytes, stream_bytes / bytes});
  }
  MPI_Finalize();
}

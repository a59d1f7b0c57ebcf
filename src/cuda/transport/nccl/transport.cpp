#include "cuda/transport/nccl/transport.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/runtime/nearest_device.hpp"
#include "cuda/transport/device_context.hpp"
#include "cuda/transport/nccl/channel.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/threads.hpp"

#include <transom/error.hpp>

#include <system_error>
#include <thread>

namespace transom::detail::gpu::nccl {
namespace {

/// How much a channel may defer, in multiples of `staging_bytes`.
constexpr std::size_t rings_deferred = 16;

}  // namespace

NcclTransport::NcclTransport(DeviceContext& context, const DeviceWindowAreaOptions& options)
    : context_(context),
      env_(context.env),
      most_deferred_(std::min(rings_deferred * options.staging_bytes, 1024 * mib)) {
  // A gate for a peer's later put could get ahead of this rank's group in one hardware queue.
  if (options.ordering == Ordering::gates) {
    throw RouteUnavailable(
        "the nccl route needs ordering by events, as gates could deadlock with it. Leave the "
        "ordering unset");
  }
  require_own_gpus(env_.team, env_.device, [](const std::string& why) {
    throw RouteUnavailable(concat("the nccl route needs a GPU for each rank, but ", why,
                                  ". Start fewer ranks on a node, or leave the route unset"));
  });
  connect();
  registration_.emplace(static_cast<ProgressSource&>(*this));
}

void NcclTransport::connect() {
  const Team& team = env_.team;
  ncclUniqueId id{};
  all_or_none(team, [&] {
    nccl_ = &Library::load();
    token_ = allocate_device(1);
    side_stream_ = &context_.streams.make();
    if (team.rank() == 0) nccl_->check(nccl_->get_unique_id(&id), "ncclGetUniqueId");
  });
  id = broadcast(team, id, 0);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  complete_on_all("ncclCommInitRankConfig",
                  [&] { return nccl_->init_rank(&comm_, team.size(), id, team.rank(), &config); });
  complete_on_all("ncclCommCount", [this] { return release_call(); });
}

void NcclTransport::complete_on_all(const char* call, const std::function<ncclResult_t()>& start) {
  const Team& team = env_.team;
  std::unique_lock lock(mutex_);
  try {
    all_or_none(team, [&] {
      const DeviceScope scope(env_.device);
      nccl_->check(start(), call);
    });
    WaitTimer timer(team.wait_policy());
    for (bool is_done = false; allreduce_max(team, AnyRank(!is_done, team.rank()));) {
      all_or_none(team, [&] {
        is_done = is_ready(call);
        timer.check(call);
      });
    }
  } catch (const Error&) {  // thrown on every rank
    lock.unlock();
    abort();
    throw;
  }
}

std::shared_ptr<StreamChannel> NcclTransport::open_channel(StreamContext& stream) {
  const auto channel = std::make_shared<NcclChannel>(context_, stream, *this, most_deferred_);
  CompletionSource::publish(channel);
  return channel;
}

void NcclTransport::run_exclusively(const char* operation, const std::function<void()>& step) {
  if (is_busy_.exchange(true)) {
    throw InvalidState(concat(operation, " began while another thread is in a fence or a halo ",
                              "exchange. On the nccl route, make them one at a time"));
  }
  const auto end = [](std::atomic<bool>* is_busy) { *is_busy = false; };
  const std::unique_ptr<std::atomic<bool>, decltype(end)> guard(&is_busy_);
  step();
}

void NcclTransport::exchange(StreamContext& stream, const Messages& messages) {
  if (messages.sends.empty() && messages.receives.empty()) return;
  enqueue_group(stream, [&](cudaStream_t on) {
    for (const auto& [rank, memory] : messages.sends) {
      nccl_->check(nccl_->send(memory.data(), memory.size(), ncclUint8, rank, comm_, on),
                   "ncclSend");
    }
    for (const auto& [rank, memory] : messages.receives) {
      nccl_->check(nccl_->receive(memory.data(), memory.size(), ncclUint8, rank, comm_, on),
                   "ncclRecv");
    }
  });
}

void NcclTransport::enqueue_barrier(StreamContext& stream) {
  if (env_.team.size() == 1) return;
  enqueue_group(stream, [&](cudaStream_t on) {
    nccl_->check(nccl_->all_reduce(token_.get(), token_.get(), 1, ncclUint8, ncclMax, comm_, on),
                 "ncclAllReduce");
  });
}

void NcclTransport::enqueue_group(StreamContext& stream,
                                  const std::function<void(cudaStream_t)>& add) {
  if (stream.handle() != cudaStreamPerThread) return enqueue_group(stream.handle(), add);
  // NCCL may launch from a thread of its own, whose default stream is another.
  stream.events().make_wait(side_stream_->handle(), stream.record());
  enqueue_group(side_stream_->handle(), add);
  side_stream_->events().make_wait(stream.handle(), side_stream_->record());
}

void NcclTransport::enqueue_group(cudaStream_t stream,
                                  const std::function<void(cudaStream_t)>& add) {
  {
    const std::scoped_lock lock(mutex_);
    env_.errors.check();  // or the communicator may be gone
    nccl_->check(nccl_->group_start(), "ncclGroupStart");
    try {
      add(stream);
    } catch (const CudaError&) {
      static_cast<void>(nccl_->group_end());  // or the application's next call would join it
      throw;
    }
    nccl_->check(nccl_->group_end(), "ncclGroupEnd");
  }
  // The group may not be in the stream until the communicator is ready again.
  const auto is_enqueued = [this] {
    const std::scoped_lock lock(mutex_);
    if (comm_ == nullptr) return true;
    if (!is_ready("ncclGroupEnd")) return false;
    nccl_->check(release_call(), "ncclCommCount");
    return true;
  };
  env_.wait_until(PollMode::mpi, is_enqueued, "NCCL to connect to the other ranks");
}

bool NcclTransport::is_ready(const char* call) {
  ncclResult_t state = ncclSuccess;
  nccl_->check(nccl_->get_async_error(comm_, &state), "ncclCommGetAsyncError");
  nccl_->check(state, call);
  return state == ncclSuccess;
}

/// Before NCCL 2.26, a call that was in progress stays attached to its thread until that thread's
/// next call on the same communicator. A call on another communicator would crash.
ncclResult_t NcclTransport::release_call() {
  int ranks = 0;
  return nccl_->count(comm_, &ranks);
}

ProgressResult NcclTransport::progress(unsigned /*polls*/) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || comm_ == nullptr) return ProgressResult::not_polled;
  try {
    static_cast<void>(is_ready("a transfer of NCCL's"));
  } catch (const CudaError& error) {
    env_.errors.fail_here(error.what());
  }
  // An abort may wait for the other ranks to abort too.
  if (env_.errors.has_failed() && context_.staging.has_reported_failure()) begin_abort();
  return ProgressResult::not_polled;
}

void NcclTransport::begin_abort() {
  if (comm_ == nullptr || may_device_be_stuck()) return;
  const auto task = std::make_shared<std::packaged_task<ncclResult_t()>>(
      [nccl = nccl_, comm = std::exchange(comm_, nullptr)] { return nccl->abort(comm); });
  aborted_ = task->get_future();
  try {
    std::thread([task, device = env_.device] {
      become_library_thread("abort");
      static_cast<void>(cudaSetDevice(device));  // NCCL's threads must end even if the GPU is lost
      (*task)();
    }).detach();
  } catch (const std::system_error&) {  // the other ranks' aborts may be waiting for this one
    (*task)();
  }
}

void NcclTransport::abort() {
  {
    const std::scoped_lock lock(mutex_);
    begin_abort();
  }
  if (!aborted_.valid()) return;
  const auto is_aborted = [this] {
    return aborted_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  // It may also wait for the node's other ranks, which do not abort once this one's GPU is lost.
  if (env_.errors.has_lost_context()) env_.errors.start_deadline();
  env_.team.wait_to_the_end("NCCL to abort",
                            [&] { return is_aborted() || env_.errors.is_past_deadline(); });
  if (!is_aborted()) return mark_maybe_hung();
  const ncclResult_t result = aborted_.get();
  if (result != ncclSuccess && !env_.errors.has_lost_context()) {
    warn(concat("ncclCommAbort failed: ", nccl_->explain(result)));
  }
}

void NcclTransport::shutdown() {
  // Progress must go on here: an aborting rank reaches the allreduce only once this one aborts too.
  const AnyRank has_failed =
      allreduce_max(env_.team, AnyRank(env_.errors.has_failed(), env_.team.rank()));
  registration_.reset();
  if (has_failed) return abort();
  try {
    complete_on_all("ncclCommFinalize", [this] { return nccl_->finalize(comm_); });
    const DeviceScope scope(env_.device);
    nccl_->check(nccl_->destroy(std::exchange(comm_, nullptr)), "ncclCommDestroy");
  } catch (const Error& error) {
    abort();
    warn(error.what());
  }
}

}  // namespace transom::detail::gpu::nccl

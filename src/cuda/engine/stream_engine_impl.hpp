#pragma once

#include "cuda/area/device_area_impl.hpp"
#include "mpi/engine/transfer_checks.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <thread>

namespace transom::detail::gpu {

/// The compiled part of a StreamEngine: it checks each request, and hands it to its channel.
class StreamEngineImpl {
 public:
  StreamEngineImpl(std::shared_ptr<AreaImpl> host, std::shared_ptr<DeviceAreaImpl> area,
                   cudaStream_t handle, std::thread::id thread = std::this_thread::get_id(),
                   StreamUser user = StreamUser::new_engine());
  StreamEngineImpl(const StreamEngineImpl&) = delete;
  StreamEngineImpl& operator=(const StreamEngineImpl&) = delete;
  ~StreamEngineImpl();

  /// Builds another engine for the same stream and thread, for a plan's own use.
  [[nodiscard]] StreamEngineImpl clone() const {
    return {host_, area_, handle_, thread_, {stream_.user().engine, true}};
  }

  [[nodiscard]] cudaStream_t handle() const noexcept { return handle_; }
  [[nodiscard]] const std::shared_ptr<AreaImpl>& host() const noexcept { return host_; }
  [[nodiscard]] const std::shared_ptr<DeviceAreaImpl>& area() const noexcept { return area_; }

  /// Classifies a local view. Throws unless this thread may use the engine to access that view.
  [[nodiscard]] MemoryType locate(const char* operation, const ViewDescriptor& view);

  [[nodiscard]] bool is_capturing(const char* operation);

  /// Calls `copies` to enqueue work that the caller has checked, as one request.
  void enqueue(const char* operation, BufferRefs&& refs,
               const std::function<void(StreamContext&)>& copies);

  /// See `StreamContext::fork`. An engine must get a branch before it first forks. `join`
  /// does nothing unless it has forked.
  void add_branch();
  void fork(const char* operation);
  void join(const char* operation);
  void abandon_branch() noexcept { stream_.abandon_branch(); }

  /// For use within `enqueue`.
  [[nodiscard]] StreamChannel& channel() const noexcept { return channel_; }

  /// The state of a signal of this area, which is to be raised or awaited on `rank`.
  [[nodiscard]] SignalState& signal_on(const char* operation, const Signal& signal, int rank) const;

  /// Adds a buffer, which may be null, if a request that names it has to keep it alive.
  void keep(BufferRefs& refs, const BufferBase* buffer, bool is_captured) const;

  /// Waits for the engine's requests, and then calls `work`. It does not touch the engine's stream,
  /// which may have been destroyed.
  void after_requests(const std::function<void(StreamContext&)>& work);

  /// Returns the address of `to`, and fills in the rest of a DeviceChannel.
  [[nodiscard]] std::uintptr_t open_channel(const ViewDescriptor& to, const Signal& signal,
                                            SignalSender& sender, SignalReceiver& receiver);

  Request submit(const Transfer& transfer);
  void notify(int rank, const Signal& signal);
  void wait(const Signal& signal, std::uint64_t count, Count kind);
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);
  void fence();
  void flush();
  void progress();
  void synchronize();

  /// A request for all the work that is in the stream now.
  [[nodiscard]] Request record();

  /// Makes the later work of another stream wait for that work.
  void precede(cudaStream_t follower);

 private:
  /// Runs the body of a public call, after checking that the calling thread may use the engine.
  template <class Body>
  auto call(const char* operation, Body&& body);
  void check_caller(const char* operation);

  Request check_and_enqueue(Transfer transfer);
  Request raise(const Signal& signal, const SignalState& signal_state, int rank);

  /// Returns the id of the buffer if a copy must be staged. Otherwise it gives `ptr` an address in
  /// this process.
  [[nodiscard]] std::optional<RemoteBufferId> resolve(GlobalPtr& ptr, Operation operation) const;

  /// Throws unless a request to `rank` can go the way that it has to. `signal` may be null.
  void check_way(const char* operation, int rank, bool is_staged, const SignalState* signal);

  /// Adds the signal, unless it is null, if the stream is capturing a graph that must keep it.
  void add_for_graph(BufferRefs& refs, const Signal* signal) const;

  /// Classifies the `bounds` of an operand that has such an address. Throws InvalidArgument if they
  /// are on another device, or only partly in device memory.
  [[nodiscard]] MemoryType memory_type(const char* operation, const GlobalPtr& ptr,
                                       const CopyPlan::Bounds& bounds) const;

  std::shared_ptr<AreaImpl> host_;
  std::shared_ptr<DeviceAreaImpl> area_;
  TransferChecks checks_{*host_, area_.get()};
  DeviceContext& context_;
  cudaStream_t handle_;
  std::thread::id thread_;  // whose stream it is, if `handle_` is the per-thread default stream
  StreamContext& stream_;
  StreamChannel& channel_;
};

}  // namespace transom::detail::gpu

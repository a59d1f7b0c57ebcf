#pragma once

#include "cuda/area/device_area_impl.hpp"
#include "cuda/engine/operand_resolver.hpp"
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
                   cudaStream_t stream);

  /// Another on the same stream, for the library. No thread of the application's can send a signal
  /// with it, so it has no seat.
  struct InternalTag {};
  StreamEngineImpl(const StreamEngineImpl& model, InternalTag);

  StreamEngineImpl(const StreamEngineImpl&) = delete;
  StreamEngineImpl& operator=(const StreamEngineImpl&) = delete;
  ~StreamEngineImpl();

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_; }
  [[nodiscard]] const std::shared_ptr<AreaImpl>& host() const noexcept { return host_; }
  [[nodiscard]] const std::shared_ptr<DeviceAreaImpl>& area() const noexcept { return area_; }

  /// Throws unless the engine is usable here and now, and can reach that local region.
  [[nodiscard]] MemoryType locate(const char* operation, const ViewDescriptor& view);

  /// Has `copies` enqueue work that its caller has checked, as one request.
  void enqueue(const char* operation, BufferRefs&& refs,
               const std::function<void(StreamContext&)>& copies);

  Request submit(const Transfer& transfer);
  void notify(int rank, const Signal& signal);
  void wait(const Signal& signal, std::uint64_t count);
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);
  void fence();
  void flush();
  void progress();
  void synchronize();

 private:
  /// Runs the body of a call, with a OperandResolver, once the engine is known to be usable here
  /// and now.
  template <class Body>
  auto call(const char* operation, Body&& body);
  void admit_caller(const char* operation);

  Request submit(const OperandResolver& resolver, Transfer transfer);

  /// The state of a signal of this area, which is to be raised or awaited on `rank`.
  [[nodiscard]] SignalState& signal_on(const char* operation, const Signal& signal, int rank) const;

  std::shared_ptr<AreaImpl> host_;
  std::shared_ptr<DeviceAreaImpl> area_;
  TransferChecks checks_{*host_, area_.get()};
  DeviceContext& context_;
  cudaStream_t stream_;
  std::thread::id thread_ = std::this_thread::get_id();
  StreamContext& queue_;
  StreamChannel& channel_;
};

}  // namespace transom::detail::gpu

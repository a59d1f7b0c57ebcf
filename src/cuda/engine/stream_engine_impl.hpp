#pragma once

#include "cuda/area/device_area_impl.hpp"
#include "cuda/engine/operand_resolver.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <thread>

namespace transom::detail::gpu {

/// The compiled part of a StreamEngine: it checks each request, and hands it to its channel.
class StreamEngineState {
 public:
  StreamEngineState(std::shared_ptr<AreaState> host, std::shared_ptr<DeviceState> area,
                    cudaStream_t stream);

  /// Another on the same stream, for the library. No thread of the application's can send a signal
  /// with it, so it has no seat.
  struct Companion {};
  StreamEngineState(const StreamEngineState& model, Companion);

  StreamEngineState(const StreamEngineState&) = delete;
  StreamEngineState& operator=(const StreamEngineState&) = delete;
  ~StreamEngineState();

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_; }
  [[nodiscard]] const std::shared_ptr<AreaState>& host() const noexcept { return host_; }
  [[nodiscard]] const std::shared_ptr<DeviceState>& area() const noexcept { return area_; }

  /// Throws unless the engine is usable here and now, and can reach that local region.
  [[nodiscard]] Residence locate(const char* operation, const Region& region);

  /// Has `copies` enqueue work that its caller has checked, as one request.
  void enqueue(const char* operation, Pins&& pins, const std::function<void(Queue&)>& copies);

  Request copy(const char* operation, Verb verb, const Region& to, const Region& from,
               const Signal* signal);
  void notify(int rank, const Signal& signal);
  void wait(const Signal& signal, std::uint64_t count);
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);
  void fence();
  void flush();
  void progress();
  void synchronize();

 private:
  /// Runs the body of a call, with a Locator, once the engine is known to be usable here and now.
  template <class Body>
  auto call(const char* operation, Body&& body);
  void admit_caller(const char* operation);

  Request submit(const Locator& locator, const char* operation, Verb verb,
                 std::array<Region, 2> sides, const Tally* signal);

  std::shared_ptr<AreaState> host_;
  std::shared_ptr<DeviceState> area_;
  Works& works_;
  cudaStream_t stream_;
  std::thread::id thread_ = std::this_thread::get_id();
  Queue& queue_;
  StreamChannel& channel_;
};

}  // namespace transom::detail::gpu

/// \file
/// Device areas and stream engines, behind interfaces that need none of CUDA's headers.
#pragma once

#include "c/collective.hpp"
#include "c/untyped.hpp"

#include <transom/transom.h>

#include <memory>

namespace transom::detail::c {

class DeviceEngine {
 public:
  virtual ~DeviceEngine() = default;

  virtual Request submit(const Transfer& transfer) = 0;
  virtual Request copy(const Transfer& transfer) = 0;
  virtual void notify(int rank, const Signal& signal) = 0;
  virtual void wait(const Signal& signal, std::uint64_t count) = 0;
  [[nodiscard]] virtual bool test(const Signal& signal, std::uint64_t count) = 0;
  virtual void flush() = 0;
  virtual void fence() = 0;
  virtual void progress() = 0;
  virtual void synchronize() = 0;
  [[nodiscard]] virtual Request record() = 0;
  virtual void precede(transom_stream follower) = 0;

  [[nodiscard]] virtual Halo halo(const Grids& grids, const HaloOptions& options) const = 0;
  [[nodiscard]] virtual Halo halo(const Mesh& mesh, const HaloOptions& options) const = 0;
  [[nodiscard]] virtual Redistribution redistribution(const BoxPair& boxes) const = 0;
};

class DeviceArea {
 public:
  virtual ~DeviceArea() = default;

  /// This rank's part stays at its address as long as the result lives, as a host buffer's does.
  [[nodiscard]] virtual Untyped::Buffer allocate(std::size_t count, const ElementType& type,
                                                 const BufferOptions& options) = 0;
  [[nodiscard]] virtual Signals signals(std::size_t count) = 0;
  [[nodiscard]] virtual int device() const = 0;
  [[nodiscard]] virtual bool is_direct(int rank) const = 0;
  [[nodiscard]] virtual transom_statistics statistics() const = 0;
  virtual void trim() = 0;
  virtual void close() = 0;

  [[nodiscard]] virtual std::unique_ptr<DeviceEngine> engine(transom_stream stream) const = 0;
};

/// Without CUDA, these throw CudaError.
void require_cuda();
[[nodiscard]] std::unique_ptr<DeviceArea> make_device_area(
    const WindowArea& host, const transom_device_area_options& options, ArgumentChecks& checks);
[[nodiscard]] int choose_device(MPI_Comm comm);

}  // namespace transom::detail::c

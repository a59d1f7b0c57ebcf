#include "c/device.hpp"
#include "c/handles.hpp"

#include <transom/cuda.hpp>

namespace transom::detail {

struct Untyped::OnDevice {
  class Stream final : public c::DeviceEngine {
   public:
    Stream(const DeviceWindowArea& area, cudaStream_t stream)
        : engine_(area, stream, NullStream::legacy) {}

    Request submit(const Transfer& transfer) override { return engine_.submit(transfer); }
    Request copy(const Transfer& transfer) override { return engine_.copy_locally(transfer); }
    void notify(int rank, const Signal& signal) override { engine_.notify(rank, signal); }
    void wait(const Signal& signal, std::uint64_t count) override { engine_.wait(signal, count); }
    bool test(const Signal& signal, std::uint64_t count) override {
      return engine_.test(signal, count);
    }
    void flush() override { engine_.flush(); }
    void fence() override { engine_.fence(); }
    void progress() override { engine_.progress(); }
    void synchronize() override { engine_.synchronize(); }
    Request record() override { return engine_.record(); }
    void precede(transom_stream follower) override {
      engine_.precede(follower != nullptr ? follower : cudaStreamLegacy);
    }

    Halo halo(const Grids& grids, const HaloOptions& options) const override {
      return {engine_, grids, options};
    }
    Halo halo(const Mesh& mesh, const HaloOptions& options) const override {
      return {engine_, mesh, options};
    }
    Redistribution redistribution(const BoxPair& boxes) const override {
      return Untyped::redistribution(engine_, boxes);
    }

   private:
    StreamEngine engine_;
  };

  class Area final : public c::DeviceArea {
   public:
    Area(const WindowArea& host, const DeviceWindowAreaOptions& options) : area_(host, options) {}

    Buffer allocate(std::size_t count, const ElementType& type,
                    const BufferOptions& options) override {
      const Buffer buffer = area_.allocate(count, type, options);
      return {std::make_shared<std::pair<std::shared_ptr<const void>, Buffer>>(
                  area_.retain(*buffer), buffer),
              buffer.get()};
    }
    Signals signals(std::size_t count) override { return area_.signals(count); }
    int device() const override { return area_.device(); }
    bool is_direct(int rank) const override { return area_.is_direct(rank); }
    transom_statistics statistics() const override {
      const DeviceWindowAreaStatistics own = area_.statistics();
      return {own.bytes_in_use,
              own.peak_bytes,
              own.bytes_reserved,
              own.blocks,
              own.staging_bytes,
              0,
              0,
              {}};
    }
    void trim() override { area_.trim(); }
    void close() override { area_.close(); }

    std::unique_ptr<c::DeviceEngine> engine(transom_stream stream) const override {
      return std::make_unique<Stream>(area_, stream);
    }

   private:
    DeviceWindowArea area_;
  };
};

void c::require_cuda() {}

std::unique_ptr<c::DeviceArea> c::make_device_area(const WindowArea& host,
                                                   const transom_device_area_options& options,
                                                   ArgumentChecks& checks) {
  DeviceWindowAreaOptions converted{.cuda_aware_mpi = options.cuda_aware_mpi != 0,
                                    .gate_timeout = limit_of(options.gate_timeout)};
  if (enumerator(options.ordering, TRANSOM_ORDERING_GATES, "transom_ordering") != 0)
    converted.ordering = static_cast<Ordering>(options.ordering - 1);
  if (options.staging_bytes != 0) converted.staging_bytes = options.staging_bytes;
  checks.passed();
  return std::make_unique<Untyped::OnDevice::Area>(host, converted);
}

int c::choose_device(MPI_Comm comm) { return use_nearest_device(comm); }

}  // namespace transom::detail

int transom_has_cuda() { return 1; }

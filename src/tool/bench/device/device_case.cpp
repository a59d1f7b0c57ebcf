#include "tool/bench/device/device_case.hpp"

#include "tool/bench/device/device.hpp"

#include <algorithm>

namespace transom::bench {

DeviceWindowAreaOptions area_options(const Options& options) {
  return {.ordering = options.gates ? Ordering::gates : Ordering::events,
          .cuda_aware_mpi = options.device_pointers};
}

std::vector<Pattern> device_patterns() {
  return {device_ping_pong_pattern(), device_bandwidth_pattern(), device_face_pattern(),
          device_fence_pattern(), device_strided_pattern()};
}

void try_device_area(const WindowArea& area, const Options& options) {
  DeviceWindowArea(area, area_options(options)).close();
}

DeviceEnvironment prepare_devices(const Options& options) {
  const int device = use_nearest_device(MPI_COMM_WORLD);
  WindowArea area(MPI_COMM_WORLD, {.progress_thread = false});
  try_device_area(area, options);
  area.close();
  cudaDeviceProp properties{};
  TRANSOM_CUDA(cudaGetDeviceProperties, &properties, device);
  cudaUUID_t of_last = properties.uuid;
  MPI_Bcast(&of_last, sizeof of_last, MPI_BYTE, area.size() - 1, MPI_COMM_WORLD);
  return {properties.name, std::ranges::equal(of_last.bytes, properties.uuid.bytes), options.gates,
          options.device_pointers};
}

DeviceCase::DeviceCase(Fixture& fixture, std::size_t words)
    : Case(fixture), words_(words), gpu_(fixture.area, area_options(fixture.options)) {
  PinnedArea pinned;
  outgoing_ = pinned.allocate<Word>(words);
  for (Buffer<Word>& buffer : incoming_) buffer = pinned.allocate<Word>(words);
}

std::string DeviceCase::skip_reason(Variant variant) const {
  if (variant == Variant::lower_bound) return "this pattern has no floor on a device";
  const bool is_disabled = variant == Variant::cuda_aware && !fixture_.options.cuda_aware;
  return is_disabled ? without_cuda_aware : "";
}

void DeviceCase::send(Variant variant, const Word* from) {
  const bool is_staged = variant != Variant::cuda_aware;
  if (is_staged) copy(outgoing_.data(), from);
  synchronize_stream();
  bench::send(fixture_, {is_staged ? outgoing_.data() : from, words_});
}

void DeviceCase::receive(Variant variant, Word* to) {
  if (variant == Variant::cuda_aware) {
    synchronize_stream();
    return bench::receive(fixture_, {to, words_});
  }
  const std::size_t half = received_++ % 2;
  TRANSOM_CUDA(cudaEventSynchronize, emptied_.at(half).get());
  bench::receive(fixture_, incoming_.at(half).span());
  copy(to, incoming_.at(half).data());
  TRANSOM_CUDA(cudaEventRecord, emptied_.at(half).get(), stream());
}

void DeviceCase::copy(Word* to, const Word* from) const {
  TRANSOM_CUDA(cudaMemcpyAsync, to, from, words_ * sizeof(Word), cudaMemcpyDefault, stream());
}

void DeviceCase::upload(SharedBuffer<Word>& to, std::span<const Word> values) {
  dma_.copy(to, values).wait();
}

std::vector<Word> DeviceCase::download(const SharedBuffer<Word>& from) {
  std::vector<Word> values(from.size());
  dma_.copy(values, from).wait();
  return values;
}

}  // namespace transom::bench

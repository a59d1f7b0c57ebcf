#include "tool/bench/device/device_case.hpp"
#include "tool/bench/device/kernels.hpp"

#include <cmath>

namespace transom::bench {
namespace {

/// Each rank sends the face across a cube's fastest axis into the other's ghost cells. Each sample
/// sends another layer. The baselines pack and unpack with their own kernels.
class DeviceFace : public DeviceCase {
 public:
  DeviceFace(Fixture& fixture, const Size& size)
      : DeviceCase(fixture, size.bytes / sizeof(Word)),
        edge_(static_cast<std::size_t>(std::lround(std::sqrt(words_)))),
        depth_(edge_ + 2),
        field_(gpu_.allocate<Word>(words_ * depth_)),
        packed_(gpu_.allocate<Word>(words_)),
        arrived_(gpu_.signal()) {
    std::vector<Word> cells(field_.size());
    fill_with_hashes(cells);
    upload(field_, cells);
    dma_.fence();
  }

  [[nodiscard]] double units_per_repeat() const override { return 2; }

  Seconds run(Variant variant, std::size_t repeats) override {
    const std::size_t layer = next_layer();
    const Seconds time = time_round_trips(
        variant, repeats, [&] { send_message(variant, layer); },
        [&] { wait_for_message(variant); });
    check_ghosts(layer);
    return time;
  }

 protected:
  [[nodiscard]] std::size_t next_layer() { return 1 + sample_count_++ % Payload::versions; }

  void check_ghosts(std::size_t layer) {
    dma_.copy(packed_, face(field_, 0));
    const std::vector<Word> ghosts = download(packed_);
    for (std::size_t i = 0; i < words_; ++i)
      Payload::expect(ghosts[i] == hash_word(i * depth_ + layer));
  }

  [[nodiscard]] View<Word, 3> face(View<Word> cube, std::size_t layer) const {
    return cube.shape(edge_, edge_, depth_).box({0, 0, layer}, {edge_, edge_, 1});
  }

  [[nodiscard]] Square in_field() const { return {edge_ * depth_, depth_}; }

  std::size_t edge_;
  std::size_t depth_;
  SharedBuffer<Word> field_;

 private:
  void send_message(Variant variant, std::size_t layer) {
    if (variant == Variant::transom) {
      dma_.put(face(field_.on(fixture_.peer), 0), face(field_, layer), arrived_);
      return;
    }
    launch_square_copy(stream(), packed_.data(), {edge_, 1}, field_.data() + layer, in_field(),
                       edge_);
    send(variant, packed_.data());
  }

  void wait_for_message(Variant variant) {
    if (variant == Variant::transom) return dma_.wait(arrived_, ++signals_);
    receive(variant, packed_.data());
    launch_square_copy(stream(), field_.data(), in_field(), packed_.data(), {edge_, 1}, edge_);
  }

  SharedBuffer<Word> packed_;
  Signal arrived_;
  Word signals_ = 0;
  std::size_t sample_count_ = 0;
};

/// The first rank copies that face again and again, with no signal. Its rivals write to the same
/// mapped memory with plain CUDA.
class DeviceFaceStream final : public DeviceFace {
 public:
  using DeviceFace::DeviceFace;

  [[nodiscard]] double units_per_repeat() const override { return 1; }

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    if (variant == Variant::two_sided || variant == Variant::cuda_aware)
      return "strided has plain CUDA as its rivals; see face";
    return gpu_.is_direct(fixture_.peer) ? "" : "strided needs a peer whose memory is mapped";
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const std::size_t layer = next_layer();
    Word* const theirs = gpu_.pointer(field_.on(fixture_.peer));
    MPI_Barrier(fixture_.comm);
    const Seconds time = timed([&] {
      for (std::size_t i = 0; i < repeats && fixture_.is_first(); ++i) move(variant, theirs, layer);
      synchronize_stream();
    });
    MPI_Barrier(fixture_.comm);
    if (!fixture_.is_first()) check_ghosts(layer);
    return time;
  }

 private:
  void move(Variant variant, Word* theirs, std::size_t layer) {
    Word* const own = field_.data() + layer;
    if (variant == Variant::transom) {
      dma_.put(face(field_.on(fixture_.peer), 0), face(field_, layer));
    } else if (variant == Variant::lower_bound) {
      launch_square_copy(stream(), theirs, in_field(), own, in_field(), edge_);
    } else {
      cudaMemcpy3DParms copy{};
      copy.srcPtr = {own, depth_ * sizeof(Word), sizeof(Word), edge_};
      copy.dstPtr = {theirs, depth_ * sizeof(Word), sizeof(Word), edge_};
      copy.extent = {sizeof(Word), edge_, edge_};
      copy.kind = cudaMemcpyDefault;
      TRANSOM_CUDA(cudaMemcpy3DAsync, &copy, stream());
    }
  }
};

Size square(std::size_t edge) { return {edge * edge * sizeof(Word)}; }

}  // namespace

Pattern device_strided_pattern() {
  return {.name = "strided",
          .description = "a stream of such faces; the floor is a hand-written kernel",
          .sizes = {square(64), square(256)},
          .any_size = false,
          .every_route = false,
          .extra = "Memcpy3D",
          .is_extra_mpi = false,
          .set_up = set_up<DeviceFaceStream>};
}

Pattern device_face_pattern() {
  return {.name = "face",
          .description = "64x64 and 256x256 lone doubles into the peer's ghosts, one way",
          .sizes = {square(64), square(256)},
          .any_size = false,
          .every_route = false,
          .set_up = set_up<DeviceFace>};
}

}  // namespace transom::bench

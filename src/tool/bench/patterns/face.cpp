#include "tool/bench/patterns/double_buffered.hpp"

#include <cmath>

namespace transom::bench {
namespace {

std::size_t edge_of(const Size& size) {
  return static_cast<std::size_t>(std::lround(std::sqrt(size.bytes / sizeof(Word))));
}

std::size_t cells_of(const Size& size) {
  const std::size_t padded = edge_of(size) + 2;
  return padded * padded * padded;
}

/// Sends the face across a cube's fastest axis into the peer's ghost layer, so the 8-byte cells are
/// scattered at both ends. Successive steps send neighbouring layers.
class Face final : public DoubleBufferedCase {
 public:
  Face(Fixture& fixture, const Size& size)
      : DoubleBufferedCase(fixture, cells_of(size)),
        edge_(edge_of(size)),
        padded_(edge_ + 2),
        field_(cells_of(size)),
        packed_(edge_ * edge_, AlignedWords::for_sending) {
    fill_with_hashes(field_.span());
    for (std::size_t number = 0; number < checksums_.size(); ++number) {
      checksums_[number] = checksum(field_.span().subspan(layer(number)));
    }
    const auto padded = static_cast<int>(padded_);
    const auto edge = static_cast<int>(edge_);
    const std::array whole{padded, padded, padded};
    const std::array face{edge, edge, 1};
    const std::array corner{1, 1, 0};
    MPI_Type_create_subarray(3, whole.data(), face.data(), corner.data(), MPI_ORDER_C, MPI_DOUBLE,
                             type_.out());
    MPI_Type_commit(type_.out());
  }

 private:
  [[nodiscard]] static std::size_t layer(std::size_t number) {
    return 1 + number % Payload::versions;
  }

  /// Visits the cells of layer 0.
  template <class Visit>
  void each_cell(Visit visit) const {
    const std::size_t edge = edge_;
    const std::size_t padded = padded_;
    for (std::size_t i = 1; i <= edge; ++i) {
      for (std::size_t j = 1; j <= edge; ++j) visit((i * padded + j) * padded);
    }
  }

  [[nodiscard]] Word checksum(std::span<const Word> cube) const {
    Word sum = 0;
    each_cell([&](std::size_t cell) { sum += cube[cell]; });
    return sum;
  }

  void put_with_transom(const SharedBuffer<Word>& buffer, std::size_t start,
                        std::size_t number) override {
    const auto face = [&](View<Word> cube, std::size_t k) {
      return cube.shape(padded_, padded_, padded_).box({1, 1, k}, {edge_, edge_, 1});
    };
    const View<Word> theirs = buffer.on(fixture_.peer).slice(start, field_.span().size());
    fixture_.dma.put(face(theirs, 0), face(field_.span(), layer(number)));
  }

  void put_with_mpi(const MpiWindow& window, std::size_t start, std::size_t number) override {
    MPI_Put(&field_.span()[layer(number)], 1, type_.get(), fixture_.peer, window.at(start), 1,
            type_.get(), window.handle());
  }

  void store(std::span<Word> half, std::size_t number) override {
    const Word* const from = &field_.span()[layer(number)];
    each_cell([&](std::size_t cell) { half[cell] = from[cell]; });
  }

  void send_step(std::size_t number) override {
    const Word* const from = &field_.span()[layer(number)];
    Word* next = packed_.span().data();
    each_cell([&](std::size_t cell) { *next++ = from[cell]; });
    send(fixture_, packed_.span());
  }

  void receive_step(std::span<Word> half) override {
    receive(fixture_, packed_.span());
    const Word* next = packed_.span().data();
    each_cell([&](std::size_t cell) { half[cell] = *next++; });
  }

  void check(std::span<const Word> half, std::size_t number) const override {
    Payload::expect(checksum(half) == checksums_[number % checksums_.size()]);
  }

  [[nodiscard]] bool is_exact(std::span<const Word> half, std::size_t number) const override {
    bool same = true;
    each_cell([&](std::size_t cell) {
      same = same && half[cell] == field_.span()[cell + layer(number)];
    });
    return same;
  }

  std::size_t edge_;
  std::size_t padded_;
  AlignedWords field_;
  AlignedWords packed_;
  std::array<Word, Payload::versions> checksums_{};
  detail::Datatype type_;
};

}  // namespace

Pattern face_pattern() {
  const auto face = [](std::size_t edge) { return Size{edge * edge * sizeof(Word)}; };
  return {.name = "face",
          .description = "16x16, 64x64 and 128x128 lone doubles and a fence, read by the receiver",
          .sizes = {face(16), face(64), face(128)},
          .any_size = false,
          .floor = Floor::stores_or_messages,
          .extra = Face::extra_name,
          .set_up = set_up<Face>};
}

}  // namespace transom::bench

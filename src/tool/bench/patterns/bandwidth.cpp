#include "core/util/arithmetic.hpp"
#include "tool/bench/patterns/double_buffered.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

using detail::kib;
using detail::mib;

/// A step sends several small messages, so that synchronization does not dominate its time.
std::size_t messages_per_step(const Size& size) {
  return std::clamp<std::size_t>(256 * kib / size.bytes, 1, 64);
}

class Bandwidth final : public DoubleBufferedCase {
 public:
  Bandwidth(Fixture& fixture, const Size& size)
      : DoubleBufferedCase(fixture, messages_per_step(size) * size.bytes / sizeof(Word)),
        payload_(size.bytes / sizeof(Word)),
        requests_(messages_per_step(size)) {}

  [[nodiscard]] double units_per_repeat() const override {
    return static_cast<double>(requests_.size() * payload_.size() * sizeof(Word));
  }

 private:
  template <class Visit>
  void each_message(Visit visit) const {
    for (std::size_t i = 0; i < requests_.size(); ++i) visit(i * payload_.size());
  }

  void put_with_transom(const SharedBuffer<Word>& buffer, std::size_t start,
                        std::size_t number) override {
    each_message([&](std::size_t at) {
      fixture_.dma.put(buffer.on(fixture_.peer).slice(start + at, payload_.size()),
                       payload_[number]);
    });
  }

  void put_with_mpi(const MpiWindow& window, std::size_t start, std::size_t number) override {
    each_message([&](std::size_t at) { window.put(payload_[number], start + at); });
  }

  void store(std::span<Word> half, std::size_t number) override {
    each_message([&](std::size_t at) {
      std::memcpy(&half[at], payload_[number].data(), payload_[number].size_bytes());
    });
  }

  void send_step(std::size_t number) override {
    for (MPI_Request& request : requests_) {
      MPI_Isend(payload_[number].data(), static_cast<int>(payload_.size()), MPI_UINT64_T,
                fixture_.peer, 0, fixture_.comm, &request);
    }
    wait_for_all();
  }

  void receive_step(std::span<Word> half) override {
    each_message([&](std::size_t at) {
      MPI_Irecv(&half[at], static_cast<int>(payload_.size()), MPI_UINT64_T, fixture_.peer, 0,
                fixture_.comm, &requests_[at / payload_.size()]);
    });
    wait_for_all();
  }

  void wait_for_all() {
    std::array<MPI_Status, 64> statuses;
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), statuses.data());
  }

  void check(std::span<const Word> half, std::size_t number) const override {
    each_message(
        [&](std::size_t at) { payload_.check(number, half.subspan(at, payload_.size())); });
  }

  [[nodiscard]] bool is_exact(std::span<const Word> half, std::size_t number) const override {
    return std::ranges::equal(half.last(payload_.size()), payload_[number]);
  }

  Payload payload_;
  std::vector<MPI_Request> requests_;
};

}  // namespace

Pattern bandwidth_pattern() {
  return {.name = "bandwidth",
          .description = "a stream of contiguous puts and fences, all read by the receiver",
          .unit = Unit::gigabytes_per_second,
          .sizes = {{16 * kib}, {256 * kib}, {mib}, {16 * mib}},
          .extra = Bandwidth::extra_name,
          .set_up = set_up<Bandwidth>};
}

}  // namespace transom::bench

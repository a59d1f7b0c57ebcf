#pragma once

#include "core/util/arithmetic.hpp"
#include "core/util/byte_buffer.hpp"

#include <array>
#include <vector>

namespace transom::detail {

/// Buffers to build and receive messages in, kept because a new one costs page faults. They are
/// sorted by size, so that a short message does not take the buffer that the next long one needs.
class SpareBuffers {
 public:
  static constexpr std::size_t largest_short = kib;

  /// An empty buffer that has held about that many bytes, or else a smaller one.
  [[nodiscard]] ByteBuffer take(std::size_t bytes) {
    Shelf& shelf = shelf_for(has(bytes) ? bytes : 0);
    if (shelf.buffers.empty()) return {};
    ByteBuffer buffer = std::move(shelf.buffers.back());
    shelf.buffers.pop_back();
    shelf.room += buffer.capacity();
    return buffer;
  }

  void give(ByteBuffer buffer) {
    Shelf& shelf = shelf_for(buffer.capacity());
    if (buffer.capacity() == 0 || buffer.capacity() > shelf.room) return;
    buffer.truncate(0);
    shelf.room -= buffer.capacity();
    shelf.buffers.push_back(std::move(buffer));
  }

  [[nodiscard]] bool has(std::size_t bytes) noexcept { return !shelf_for(bytes).buffers.empty(); }

 private:
  /// A buffer that has grown to an eager message has up to twice its size.
  static constexpr std::size_t largest_eager = 128 * kib;

  struct Shelf {
    std::size_t room;  // in bytes
    std::vector<ByteBuffer> buffers{};
  };

  [[nodiscard]] Shelf& shelf_for(std::size_t bytes) noexcept {
    return shelves_[bytes <= largest_short ? 0 : bytes <= largest_eager ? 1 : 2];
  }

  // Long messages need room for what flow control allows in both directions.
  std::array<Shelf, 3> shelves_{{{mib}, {3 * mib}, {6 * mib}}};
};

}  // namespace transom::detail

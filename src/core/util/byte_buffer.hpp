#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

namespace transom::detail {

/// A growing array of bytes that, unlike a vector, does not clear what is about to be written.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(ByteBuffer&& other) noexcept { *this = std::move(other); }
  ByteBuffer& operator=(ByteBuffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  [[nodiscard]] std::byte* data() const noexcept { return data_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] std::span<std::byte> span() const noexcept { return {data(), size_}; }

  /// Appends `count` uninitialized bytes, and returns the first.
  std::byte* extend(std::size_t count) {
    if (size_ + count > capacity_) [[unlikely]] {
      grow(size_ + count);
    }
    return data() + std::exchange(size_, size_ + count);
  }

  template <class T>
  void append(const T& value) {
    std::memcpy(extend(sizeof value), &value, sizeof value);
  }

  void truncate(std::size_t size) noexcept { size_ = size; }

 private:
  [[gnu::noinline]] void grow(std::size_t needed) {
    const std::size_t capacity = std::max({needed + 256, 2 * capacity_});
    auto larger = std::make_unique_for_overwrite<std::byte[]>(capacity);
    std::copy_n(data(), size_, larger.get());
    data_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<std::byte[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace transom::detail

#pragma once

#include "sim/shared.hpp"

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace transom::sim {

/// A range of addresses that the simulated GPU knows.
struct Region {
  enum Kind : std::uint8_t { device, imported, managed, pinned, registered };

  [[nodiscard]] bool is_host() const { return kind >= pinned; }
  [[nodiscard]] bool holds(std::uintptr_t address, std::size_t count) const {
    return address - base < bytes && count <= bytes - (address - base);
  }

  Kind kind;
  std::uintptr_t base;
  std::size_t bytes;
  std::byte* alias;  ///< Where it really is. The same as `base`, unless it is a device's.
  int gpu = 0;
  int file = -1;
  Control::Export* shared = nullptr;
  std::uint32_t generation = 0;
};

/// It has a lock of its own, for the sake of `alias_of`.
class Regions {
 public:
  void add(const Region& region) {
    const std::scoped_lock lock(mutex_);
    by_base_.emplace(region.base, region);
  }

  void remove(std::uintptr_t base) {
    const std::scoped_lock lock(mutex_);
    by_base_.erase(base);
  }

  /// The last one that overlaps a range.
  [[nodiscard]] std::optional<Region> find(std::uintptr_t address, std::size_t bytes = 1) const {
    const std::scoped_lock lock(mutex_);
    const auto after = by_base_.lower_bound(address + bytes);
    if (after == by_base_.begin()) return std::nullopt;
    const Region& region = std::prev(after)->second;
    return region.base + region.bytes > address ? std::optional(region) : std::nullopt;
  }

  [[nodiscard]] std::vector<Region> all() const {
    const std::scoped_lock lock(mutex_);
    std::vector<Region> regions;
    regions.reserve(by_base_.size());
    for (const auto& [base, region] : by_base_) regions.push_back(region);
    return regions;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::uintptr_t, Region> by_base_;
};

/// Thrown where a GPU would fault.
struct Fault {
  std::string what;
  bool is_trap = false;
};

/// The GPU's view of memory, for the length of one operation. Every access is checked.
class Bus {
 public:
  explicit Bus(const Regions& regions) : regions_(regions) {}

  /// Throws Fault.
  [[nodiscard]] std::byte* reach(std::uintptr_t address, std::size_t bytes,
                                 std::size_t alignment = 1);

  template <class T>
  [[nodiscard]] T& at(std::uintptr_t address) {
    return *reinterpret_cast<T*>(reach(address, sizeof(T), alignof(T)));
  }

 private:
  const Regions& regions_;
  std::vector<Region> seen_;
};

}  // namespace transom::sim

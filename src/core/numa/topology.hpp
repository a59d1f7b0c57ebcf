/// \file
/// The processors, memory and devices of a node, as hwloc describes them.
#pragma once

#include <transom/error.hpp>
#include <transom/export.hpp>

#include <hwloc.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace transom::detail {

/// "hwloc_topology_load failed: " and what `errno` says.
[[nodiscard]] TRANSOM_EXPORT std::string failure_of(const char* call);

/// Calls an hwloc function, and throws Error with its name if it fails.
#define TRANSOM_HWLOC(function, ...)   \
  (function(__VA_ARGS__) == 0 ? void() \
                              : throw ::transom::Error(::transom::detail::failure_of(#function)))

/// Where the calling thread runs now.
[[nodiscard]] unsigned current_processor() noexcept;

/// A set of hardware threads, or of NUMA nodes, by the system's numbers.
class TRANSOM_EXPORT Processors {
 public:
  /// The number of words in which ranks exchange a set.
  static constexpr std::size_t words = 64;

  Processors();
  explicit Processors(const std::array<std::uint64_t, words>& bits);
  [[nodiscard]] static Processors all();
  [[nodiscard]] static Processors only(unsigned member);

  void add(hwloc_const_bitmap_t others);

  [[nodiscard]] std::vector<unsigned> members() const;
  [[nodiscard]] std::array<std::uint64_t, words> to_words() const;
  [[nodiscard]] hwloc_bitmap_t get() const noexcept { return bitmap_.get(); }

 private:
  std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> bitmap_;
};

class TRANSOM_EXPORT Topology {
 public:
  /// Loads this machine's topology, or one described as in "package:2 core:4 pu:2". Throws Error.
  explicit Topology(const char* synthetic = nullptr);

  /// Loads this machine's topology with its PCI devices, which takes longer.
  struct WithDevices {};
  explicit Topology(WithDevices);

  /// The number of levels from a PCI device, such as "0000:3b:00.0", up to an ancestor that covers
  /// all of `own`. It is 0 if the device is unknown.
  [[nodiscard]] unsigned distance(const Processors& own, const char* bus_id) const;

  /// This machine's topology, which stays loaded for as long as anything holds it.
  [[nodiscard]] static std::shared_ptr<const Topology> shared();

  [[nodiscard]] hwloc_topology_t get() const noexcept { return topology_.get(); }
  [[nodiscard]] std::vector<hwloc_obj_t> all_of(hwloc_obj_type_t type) const;

  /// Where the calling thread may run, and where any thread of the process may.
  [[nodiscard]] Processors binding() const;
  [[nodiscard]] Processors process_binding() const;

  /// One `allowed` processor from each core other than that of `own`, nearest first.
  [[nodiscard]] std::vector<unsigned> other_cores(const Processors& allowed, unsigned own) const;

  /// The processor for the helper thread of a rank that is bound to `own`: the nearest one in its
  /// package that is not `busy`. `index` spreads ranks over several. If none is idle and `own` is
  /// one core, it is that core's last processor. Otherwise it is left to the scheduler.
  [[nodiscard]] std::optional<unsigned> place_helper(const Processors& own, const Processors& busy,
                                                     std::size_t index) const;

  /// Binds a thread, and only warns if the system forbids it.
  void bind(hwloc_thread_t thread, unsigned processor) const;
  void bind(hwloc_thread_t thread, const Processors& processors) const;

 private:
  using Handle = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
  [[nodiscard]] static Handle blank();

  Handle topology_;
};

}  // namespace transom::detail

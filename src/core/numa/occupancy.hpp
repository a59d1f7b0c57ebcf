/// \file
/// Which processors a process computes on, and where that leaves a helper thread.
#pragma once

#include "core/numa/topology.hpp"

#include <transom/export.hpp>

#include <cstddef>

namespace transom::detail {

/// The calling thread's binding does not tell this. OpenMP narrows it to one place, even before
/// `main`, and starts the workers for the other places later.
struct TRANSOM_EXPORT Occupancy {
  /// Where the process's threads run or may come to run. The whole machine if that is not known.
  Processors processors;

  /// Whether it may compute on more threads than the calling one.
  bool has_workers = false;

  /// It changes no binding, and starts no OpenMP runtime.
  [[nodiscard]] static Occupancy of_process(const Topology& topology);

  /// What helpers must keep off: `processors`, and with workers all the rest of their cores.
  [[nodiscard]] Processors claimed(const Topology& topology) const;

  /// One processor by `Topology::place_helper`, unless that is a worker's. Otherwise all of
  /// `processors`. `busy` is what the node's processes have claimed, this one included.
  [[nodiscard]] Processors helper_binding(const Topology& topology, const Processors& busy,
                                          std::size_t index) const;
};

}  // namespace transom::detail

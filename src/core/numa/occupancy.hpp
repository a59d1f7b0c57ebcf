/// \file
/// Which processors a process computes on, and where that leaves a helper thread.
#pragma once

#include "core/numa/topology.hpp"

#include <transom/export.hpp>

#include <cstddef>

namespace transom::detail {

/// The calling thread's binding does not show where a process computes. OpenMP narrows that binding
/// to one place, even before `main`, and starts the workers for the other places later.
struct TRANSOM_EXPORT Occupancy {
  /// Where the process's threads run or may come to run. The whole machine if that is not known.
  Processors processors;

  /// Whether the process may compute on more threads than the calling one.
  bool has_workers = false;

  /// Inspects this process. It changes no binding, and starts no OpenMP runtime.
  [[nodiscard]] static Occupancy of_process(const Topology& topology);

  /// What helper threads must avoid: `processors`, and with workers the rest of their cores too.
  [[nodiscard]] Processors claimed(const Topology& topology) const;

  /// The processor that `Topology::place_helper` picks, unless a worker uses it; otherwise all of
  /// `processors`. `busy` is the union of `claimed` over the node's processes, including this one.
  [[nodiscard]] Processors helper_binding(const Topology& topology, const Processors& busy,
                                          std::size_t index) const;
};

}  // namespace transom::detail

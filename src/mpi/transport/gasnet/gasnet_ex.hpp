/// \file
/// GASNet-EX's own headers, for conduit.cpp and for the benchmark that compares with it.
#pragma once

#include <gasnetex.h>
// After gasnetex.h.
#include <gasnet_vis.h>

namespace transom::detail::gasnet::conduit {

/// All processes, once the conduit has started.
extern gex_TM_t job;

}  // namespace transom::detail::gasnet::conduit

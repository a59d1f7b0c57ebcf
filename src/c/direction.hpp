/// \file
/// The transports take no negative stride on the far side, as C++'s views of buffers have none.
#pragma once

#include "c/index_lists.hpp"

namespace transom::detail::c {

/// Changes both sides so that they pair the same elements, and `far` has no negative stride.
/// `lists` keeps the indices that this needs. Sides that do not fit are left for the engine to
/// report.
void run_forwards(ViewDescriptor& far, ViewDescriptor& near, IndexLists& lists);

}  // namespace transom::detail::c

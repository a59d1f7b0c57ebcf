/// \file
/// Everything in `transom::mpi`, with `transom::core` and MPI's own C interface.
#pragma once

#include <transom/area/distributed_array.hpp>
#include <transom/area/heap.hpp>
#include <transom/area/route.hpp>
#include <transom/area/shared_buffer.hpp>
#include <transom/area/signal.hpp>
#include <transom/area/window_area.hpp>
#include <transom/core.hpp>
#include <transom/dma/engine.hpp>
#include <transom/dma/halo.hpp>
#include <transom/dma/mailbox.hpp>
#include <transom/dma/op.hpp>
#include <transom/dma/redistribution.hpp>
#include <transom/dma/request.hpp>

#include <mpi.h>

/// \file
/// Everything in `transom::cuda`, with `transom::mpi` and the CUDA runtime's C interface.
#pragma once

#include <transom/area/device_area.hpp>
#include <transom/area/device_pool_area.hpp>
#include <transom/area/device_window_area.hpp>
#include <transom/area/managed_area.hpp>
#include <transom/area/nearest_device.hpp>
#include <transom/area/pinned_area.hpp>
#include <transom/dma/device_channel.hpp>
#include <transom/dma/stream_engine.hpp>
#include <transom/mpi.hpp>

#include <cuda_runtime_api.h>

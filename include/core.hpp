/// \file
/// Everything in `transom::core`. None of it needs MPI.
#pragma once

#include <transom/area/area.hpp>
#include <transom/area/host_area.hpp>
#include <transom/area/numa_area.hpp>
#include <transom/area/pool_area.hpp>
#include <transom/area/replicas.hpp>
#include <transom/dma/local_engine.hpp>
#include <transom/error.hpp>
#include <transom/layout/box.hpp>
#include <transom/layout/device_view.hpp>
#include <transom/layout/mdspan.hpp>
#include <transom/layout/selection.hpp>
#include <transom/layout/tiling.hpp>
#include <transom/layout/view.hpp>
#include <transom/version.hpp>

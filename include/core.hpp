/// \file
/// Everything in `transom::core`. None of it needs MPI.
#pragma once

#include <transom/area/area.hpp>
#include <transom/error.hpp>
#include <transom/layout/device_view.hpp>
#include <transom/layout/selection.hpp>
#include <transom/layout/view.hpp>
#include <transom/version.hpp>

/// \file
/// Everything in `transom::core`. None of it needs MPI.
#pragma once

#include <transom/error.hpp>
#include <transom/layout/selection.hpp>
#include <transom/layout/view.hpp>
#include <transom/version.hpp>

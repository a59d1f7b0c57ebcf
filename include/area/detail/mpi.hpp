/// \file
/// Includes `<mpi.h>`, and checks that it is of the MPI family that Transom was built with.
#pragma once

#include <transom/version.hpp>

#include <mpi.h>

#if defined(OPEN_MPI) && !TRANSOM_DETAIL_OPEN_MPI
#error "This <mpi.h> is Open MPI's, but Transom was built with another MPI. Use one MPI for both."
#elif !defined(OPEN_MPI) && TRANSOM_DETAIL_OPEN_MPI
#error "Transom was built with Open MPI, but this <mpi.h> is another MPI's. Use one MPI for both."
#endif

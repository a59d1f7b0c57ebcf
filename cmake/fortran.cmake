# Decides whether transom::fortran is built, and sets transom_has_fortran.
set(transom_has_fortran OFF)
if(NOT TRANSOM_WITH_FORTRAN)
  return()
endif()
include("${PROJECT_SOURCE_DIR}/src/fortran/library.cmake")

# Ends this file, and the configuration too if the binding was asked for.
macro(transom_leave_out_fortran why)
  if(NOT TRANSOM_WITH_FORTRAN STREQUAL "AUTO")
    message(FATAL_ERROR "TRANSOM_WITH_FORTRAN is ${TRANSOM_WITH_FORTRAN}, but ${why}")
  endif()
  message(NOTICE "Transom: transom::fortran is left out, as ${why}")
  return()
endmacro()

if(NOT CMAKE_Fortran_COMPILER_LOADED)
  if(NOT transom_is_top_level AND TRANSOM_WITH_FORTRAN STREQUAL "AUTO")
    return()
  endif()
  include(CheckLanguage)
  check_language(Fortran)
  if(NOT CMAKE_Fortran_COMPILER)
    transom_leave_out_fortran("no Fortran compiler was found. FC names one.")
  endif()
  enable_language(Fortran)
endif()

# Earlier releases of gfortran give C wrong descriptors.
if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU" AND CMAKE_Fortran_COMPILER_VERSION VERSION_LESS 12)
  transom_leave_out_fortran("gfortran ${CMAKE_Fortran_COMPILER_VERSION} is older than 12.")
endif()
include(CheckSourceCompiles)
check_source_compiles(Fortran "
module probe
  implicit none (type, external)
contains
  subroutine takes(anything, array) bind(c)
    type(*), asynchronous, target :: anything(..)
    real, pointer :: array(..)
    select rank (array)
    rank (1)
      array => null()
    end select
  end subroutine
end module
end" TRANSOM_HAS_FORTRAN_2018)
if(NOT TRANSOM_HAS_FORTRAN_2018)
  transom_leave_out_fortran("${CMAKE_Fortran_COMPILER} lacks the assumed rank of Fortran 2018.")
endif()
transom_find_fortran_header(transom_fortran_header)
if(NOT transom_fortran_header)
  transom_leave_out_fortran("the ISO_Fortran_binding.h of ${CMAKE_Fortran_COMPILER} was not found. \
TRANSOM_FORTRAN_BINDING_HEADER names it.")
endif()

# The MPI for C++ comes first, and decides which one Fortran gets.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 QUIET COMPONENTS CXX)
transom_find_mpi_for(Fortran)
if(NOT MPI_Fortran_FOUND OR NOT MPI_Fortran_HAVE_F08_MODULE)
  transom_leave_out_fortran("this MPI has no module mpi_f08 for ${CMAKE_Fortran_COMPILER}.")
endif()

enable_language(C)
set(transom_has_fortran ON)

# Compiles a target in Fortran with the project's warnings. The linter reads only C and C++.
function(transom_configure_fortran target)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -std=f2018 -Wall -Wextra -pedantic
      -ffree-line-length-100 $<$<BOOL:${TRANSOM_WARNINGS_AS_ERRORS}>:-Werror>)
  endif()
  if(TRANSOM_SANITIZE) # whose runtime is that of the C++ compiler
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endfunction()

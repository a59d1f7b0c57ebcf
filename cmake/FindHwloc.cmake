# Defines Hwloc::Hwloc. Hwloc_ROOT says where to look first. Next comes the MPI's own prefix, as a
# program gets only one hwloc.
get_filename_component(Hwloc_mpi_prefix "${MPI_CXX_COMPILER}/../.." ABSOLUTE)
find_path(Hwloc_INCLUDE_DIR hwloc.h HINTS "${Hwloc_mpi_prefix}/include")
find_library(Hwloc_LIBRARY hwloc HINTS "${Hwloc_mpi_prefix}/lib")
unset(Hwloc_mpi_prefix)
mark_as_advanced(Hwloc_INCLUDE_DIR Hwloc_LIBRARY)

# That of the interface, which a release does not always raise.
if(Hwloc_INCLUDE_DIR)
  file(STRINGS "${Hwloc_INCLUDE_DIR}/hwloc.h" Hwloc_VERSION REGEX "^#define HWLOC_API_VERSION ")
  string(REGEX MATCH "0x[0-9a-fA-F]+" Hwloc_VERSION "${Hwloc_VERSION}")
  math(EXPR Hwloc_minor "(${Hwloc_VERSION} >> 8) & 255")
  math(EXPR Hwloc_VERSION "${Hwloc_VERSION} >> 16")
  string(APPEND Hwloc_VERSION ".${Hwloc_minor}")
  unset(Hwloc_minor)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Hwloc REQUIRED_VARS Hwloc_LIBRARY Hwloc_INCLUDE_DIR
  VERSION_VAR Hwloc_VERSION
  REASON_FAILURE_MESSAGE "On Debian, install libhwloc-dev. Elsewhere, set Hwloc_ROOT.")

if(Hwloc_FOUND AND NOT TARGET Hwloc::Hwloc)
  add_library(Hwloc::Hwloc UNKNOWN IMPORTED)
  set_target_properties(Hwloc::Hwloc PROPERTIES
    IMPORTED_LOCATION "${Hwloc_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${Hwloc_INCLUDE_DIR}")
endif()

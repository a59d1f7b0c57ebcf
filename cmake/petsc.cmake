# Finds PETSc, which only the benchmark loads, as a rival. Sets TRANSOM_PETSC_LIBRARY to its shared
# library, or to nothing.

set(TRANSOM_PETSC_LIBRARY "" CACHE INTERNAL "")
string(TOUPPER "${TRANSOM_WITH_PETSC}" transom_wants_petsc)
if(NOT transom_wants_petsc)
  return()
endif()

set(transom_petsc_problem "pkg-config finds no shared PETSc of version 3.16 or later")
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(TRANSOM_PETSC QUIET IMPORTED_TARGET PETSc>=3.16)
endif()
if(TRANSOM_PETSC_FOUND AND TRANSOM_PETSC_LINK_LIBRARIES MATCHES "[^;]*/libpetsc[^/;]*\\.so")
  # The file of this very release, as another may have other types.
  file(REAL_PATH "${CMAKE_MATCH_0}" transom_petsc_file)
  # PETSc's header refuses any MPI but its own.
  set(transom_petsc_problem "the PETSc that was found is built for another MPI")
  file(WRITE "${PROJECT_BINARY_DIR}/petsc_check/check.cpp"
    "#include <petscsf.h>\nint main() { return static_cast<int>(PetscFinalize()); }\n")
  try_compile(TRANSOM_PETSC_LINKS "${PROJECT_BINARY_DIR}/petsc_check"
    "${PROJECT_BINARY_DIR}/petsc_check/check.cpp"
    LINK_LIBRARIES PkgConfig::TRANSOM_PETSC MPI::MPI_CXX)
  if(TRANSOM_PETSC_LINKS)
    set(TRANSOM_PETSC_LIBRARY "${transom_petsc_file}" CACHE INTERNAL "")
  endif()
endif()
if(NOT TRANSOM_PETSC_LIBRARY AND NOT transom_wants_petsc STREQUAL "AUTO")
  message(FATAL_ERROR "TRANSOM_WITH_PETSC is on, but ${transom_petsc_problem}")
endif()

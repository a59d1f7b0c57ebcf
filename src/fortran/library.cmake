# Builds the Fortran binding, in Transom's own build and from the installed source.

# Sets `out` to the ISO_Fortran_binding.h of the Fortran compiler, or to a false value.
function(transom_find_fortran_header out)
  set(hints)
  if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
    execute_process(COMMAND "${CMAKE_Fortran_COMPILER}" -print-file-name=include
      OUTPUT_VARIABLE hints OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  else()
    get_filename_component(compiler "${CMAKE_Fortran_COMPILER}" REALPATH)
    get_filename_component(bin "${compiler}" DIRECTORY)
    set(hints ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} "${bin}/../include/flang"
      "${bin}/../include" "${bin}/../opt/compiler/include")
  endif()
  find_file(TRANSOM_FORTRAN_BINDING_HEADER ISO_Fortran_binding.h HINTS ${hints}
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The Fortran compiler's ISO_Fortran_binding.h")
  mark_as_advanced(TRANSOM_FORTRAN_BINDING_HEADER)
  set(${out} "${TRANSOM_FORTRAN_BINDING_HEADER}" PARENT_SCOPE)
endfunction()

# Adds the library transom_fortran, and transom_fortran_shim, which is the part of it that is in C.
function(transom_add_fortran_library header)
  set(source "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")

  # The header is copied, as the C compiler must not see the other headers in its folder.
  set(includes "${CMAKE_CURRENT_BINARY_DIR}/binding")
  configure_file("${header}" "${includes}/ISO_Fortran_binding.h" COPYONLY)
  set(files descriptors errors finalize gfortran memory mpi_handles plans transfers views)
  list(TRANSFORM files REPLACE ".+" "${source}/shim/\\0.c")
  add_library(transom_fortran_shim OBJECT ${files})
  target_include_directories(transom_fortran_shim SYSTEM PRIVATE "${includes}")
  target_link_libraries(transom_fortran_shim PRIVATE transom::c)
  set_target_properties(transom_fortran_shim PROPERTIES
    C_STANDARD 11 POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)

  set(files transom.f90 transom_areas.F90 transom_arrays.F90 transom_buffers.f90 transom_calls.f90
    transom_constants.f90 transom_descriptors.F90 transom_engines.f90 transom_grids.f90
    transom_halos.F90 transom_library.f90 transom_mailboxes.F90 transom_process.f90
    transom_redistributions.f90 transom_shim.f90 transom_storages.F90 transom_views.F90)
  list(TRANSFORM files PREPEND "${source}/")
  add_library(transom_fortran ${files} $<TARGET_OBJECTS:transom_fortran_shim>)
  set(modules "${CMAKE_CURRENT_BINARY_DIR}/modules")
  file(MAKE_DIRECTORY "${modules}")
  target_include_directories(transom_fortran PUBLIC "$<BUILD_INTERFACE:${modules}>")
  target_link_libraries(transom_fortran PUBLIC transom::c MPI::MPI_Fortran PRIVATE ${CMAKE_DL_LIBS})
  # Without it, gfortran keeps large local variables where threads share them.
  target_compile_options(transom_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-frecursive>)
  set_target_properties(transom_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${modules}" POSITION_INDEPENDENT_CODE ON)
endfunction()

# A pkg-config file for each library. They find the prefix from their own place, so an installed
# tree may be moved.

set(transom_pc_folder "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
foreach(kind IN ITEMS INCLUDEDIR LIBDIR)
  file(RELATIVE_PATH transom_pc_${kind} "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
    "${CMAKE_INSTALL_FULL_${kind}}")
endforeach()

# transom_add_pc(<name> <description> [REQUIRES <name>] [INCLUDES <folder>...] [FLAGS <flag>...]
#                [LIBRARIES <path>...] [OWN_LIBRARIES <path or flag>...])
# Its own libraries are those that users must link only if it is static.
function(transom_add_pc name description)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" REQUIRES "INCLUDES;FLAGS;LIBRARIES;OWN_LIBRARIES")
  if(arg_REQUIRES)
    set(requires "transom-${arg_REQUIRES} = ${PROJECT_VERSION}")
  endif()
  if(NOT BUILD_SHARED_LIBS)
    list(PREPEND arg_LIBRARIES ${arg_OWN_LIBRARIES})
  endif()
  list(TRANSFORM arg_INCLUDES PREPEND -I)
  string(JOIN " " cflags ${arg_INCLUDES} ${arg_FLAGS})
  string(JOIN " " libs ${arg_LIBRARIES})
  configure_file(cmake/transom.pc.in package/transom-${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/package/transom-${name}.pc" DESTINATION "${transom_pc_folder}")
endfunction()

transom_add_pc(core "Views, local areas and local copies. Needs C++20."
  OWN_LIBRARIES "${Hwloc_LIBRARY}" -pthread -ldl)
if(transom_has_cuda)
  set(transom_cuda_flag -ltransom_cuda)
endif()
if(TRANSOM_WITH_MPI)
  list(TRANSFORM MPI_CXX_COMPILE_DEFINITIONS PREPEND -D OUTPUT_VARIABLE transom_mpi_definitions)
  transom_add_pc(mpi "${PROJECT_DESCRIPTION}. Needs C++20." REQUIRES core
    INCLUDES ${MPI_CXX_INCLUDE_DIRS} FLAGS ${transom_mpi_definitions}
    LIBRARIES ${MPI_CXX_LINK_FLAGS} ${MPI_CXX_LIBRARIES} OWN_LIBRARIES ${transom_gasnet_libraries} -ldl)

  set(transom_language CXX)
  if(MPI_C_FOUND)
    set(transom_language C)
  endif()
  transom_static_needs(transom_needs transom_runtime)
  transom_add_pc(c "${PROJECT_DESCRIPTION}. The C interface."
    INCLUDES ${MPI_${transom_language}_INCLUDE_DIRS} FLAGS ${transom_mpi_definitions}
    LIBRARIES ${MPI_${transom_language}_LINK_FLAGS} ${MPI_${transom_language}_LIBRARIES}
    OWN_LIBRARIES ${transom_cuda_flag} -ltransom_mpi -ltransom_core ${transom_needs} ${transom_runtime})
endif()
if(transom_has_cuda)
  transom_add_pc(cuda "Device areas, and remote copies on CUDA streams. Needs C++20." REQUIRES mpi
    INCLUDES ${CUDAToolkit_INCLUDE_DIRS} LIBRARIES "${CUDA_cudart_LIBRARY}")
endif()
if(transom_has_fortran)
  transom_add_pc(fortran "${PROJECT_DESCRIPTION}. The ${CMAKE_Fortran_COMPILER_ID} Fortran module." REQUIRES c
    INCLUDES "\${includedir}/transom/fortran" ${MPI_Fortran_INCLUDE_DIRS}
    LIBRARIES ${MPI_Fortran_LINK_FLAGS} ${MPI_Fortran_LIBRARIES})
endif()

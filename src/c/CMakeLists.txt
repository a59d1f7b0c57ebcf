transom_add_library(c
  status.cpp
  collective.cpp
  types.cpp
  index_lists.cpp
  direction.cpp
  view.cpp
  area.cpp
  buffer.cpp
  array.cpp
  engine.cpp
  transfer.cpp
  mailbox.cpp
  plan.cpp)
set_target_properties(transom_c PROPERTIES VERSION 1.0.0 SOVERSION 1)

set(below transom_mpi transom_core)
set(foreign MPI::MPI_CXX ${CMAKE_DL_LIBS})
if(transom_has_cuda)
  target_sources(transom_c PRIVATE with_cuda.cpp)
  list(PREPEND below transom_cuda)
  list(APPEND foreign CUDA::cudart)
else()
  target_sources(transom_c PRIVATE without_cuda.cpp)
endif()

# Its users may have no C++ compiler, and must not come to depend on the C++ libraries' sonames. So
# the installed target names none of their targets, and the package adds the MPI of the user's project.
if(BUILD_SHARED_LIBS)
  foreach(library IN LISTS below)
    target_link_libraries(transom_c PRIVATE "$<TARGET_LINKER_FILE:${library}>")
  endforeach()
  add_dependencies(transom_c ${below})
  target_link_libraries(transom_c PRIVATE ${foreign})
  set(interface "")
else()
  target_link_libraries(transom_c PRIVATE ${below})
  set(folder "${CMAKE_INSTALL_LIBDIR}")
  if(NOT IS_ABSOLUTE "${folder}")
    set(folder "$<INSTALL_PREFIX>/${folder}")
  endif()
  transom_static_needs(needs runtime)
  set(interface "")
  foreach(library IN LISTS below)
    list(APPEND interface "$<BUILD_INTERFACE:$<LINK_ONLY:${library}>>"
      "$<INSTALL_INTERFACE:${folder}/lib${library}.a>")
  endforeach()
  list(TRANSFORM needs REPLACE ".+" "$<INSTALL_INTERFACE:\\0>")
  list(APPEND interface ${needs} ${runtime})
endif()
if(MPI_C_FOUND)
  list(APPEND interface "$<BUILD_INTERFACE:MPI::MPI_C>")
else()
  list(APPEND interface "$<BUILD_INTERFACE:MPI::MPI_CXX>")
endif()
set_target_properties(transom_c PROPERTIES
  INTERFACE_LINK_LIBRARIES "${interface}"
  INTERFACE_COMPILE_FEATURES ""
  INTERFACE_COMPILE_DEFINITIONS "$<BUILD_INTERFACE:OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX>")

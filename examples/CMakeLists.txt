add_executable(tiles tiles.cpp)
transom_configure(tiles)
target_link_libraries(tiles PRIVATE transom::core)
if(NOT TRANSOM_WITH_MPI)
  return()
endif()

foreach(example IN ITEMS
    conjugate_gradients conversion fft first_program heat node_table particles pipeline search
    tasks transpose updates wavefront)
  add_executable(${example} ${example}.cpp)
  transom_configure(${example})
  target_link_libraries(${example} PRIVATE transom::mpi)
endforeach()

if(CMAKE_C_COMPILER_LOADED)
  foreach(example IN ITEMS first_program heat)
    transom_add_c_program(${example}_c ${example}.c)
    target_link_libraries(${example}_c PRIVATE m)
  endforeach()
endif()

if(transom_has_fortran)
  include(fortran.cmake)
endif()

if(transom_has_cuda)
  foreach(example IN ITEMS forces heat_on_gpu replay)
    transom_compile_cuda(object ${example}.cu STANDARD 20
      INCLUDE_DIRECTORIES "${transom_build_include}" "${transom_generated_include}"
      SYSTEM_INCLUDE_DIRECTORIES ${MPI_CXX_INCLUDE_DIRS} DEFINITIONS ${MPI_CXX_COMPILE_DEFINITIONS})
    add_executable(${example} "${object}")
    set_target_properties(${example} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(${example} PRIVATE transom::cuda)
  endforeach()
endif()

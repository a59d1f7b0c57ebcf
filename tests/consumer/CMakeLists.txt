# An application's own project, which gets Transom in the way that WAY names.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX)

if(WAY STREQUAL "package")
  find_package(transom 0.1 REQUIRED)
elseif(WAY STREQUAL "subdirectory")
  add_subdirectory("${TRANSOM_SOURCE}" transom)
else()
  include(FetchContent)
  FetchContent_Declare(transom GIT_REPOSITORY "file://${TRANSOM_SOURCE}" GIT_TAG "${TRANSOM_COMMIT}")
  FetchContent_MakeAvailable(transom)
endif()

# The project's own search for MPI, in another language, must end at the same one.
enable_language(C)
find_package(MPI REQUIRED COMPONENTS C)
add_executable(in_c first_program.c)
target_link_libraries(in_c PRIVATE MPI::MPI_C transom::c)

add_executable(with_mpi first_program.cpp)
target_link_libraries(with_mpi PRIVATE transom::mpi)

add_executable(without_mpi without_mpi.cpp)
target_link_libraries(without_mpi PRIVATE transom::core)

if(TARGET transom::cuda)
  add_executable(with_cuda with_cuda.cpp)
  target_link_libraries(with_cuda PRIVATE transom::cuda)
elseif(NEEDS_CUDA)
  message(FATAL_ERROR "transom::cuda is missing")
endif()

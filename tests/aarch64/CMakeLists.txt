# Cross-builds transom::core and its tests with Debian's aarch64 compiler and GoogleTest sources.
# Debian has no hwloc for that compiler, so src/core/numa, which needs it, is left out.
cmake_minimum_required(VERSION 3.20)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
project(transom_on_aarch64 LANGUAGES CXX)

find_package(Threads REQUIRED)
set(root "${CMAKE_CURRENT_SOURCE_DIR}/../..")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
file(CREATE_LINK "${root}/include" "${PROJECT_BINARY_DIR}/include/transom" SYMBOLIC)
configure_file("${root}/cmake/version.hpp.in" generated/transom/version.hpp @ONLY)

file(GLOB sources "${root}/src/core/util/*.cpp" "${root}/src/core/copy/*.cpp" "${root}/src/core/memory/*.cpp")
add_library(core ${sources} "${root}/src/core/copy/kernels/dispatch.cpp" "${root}/src/core/copy/kernels/portable.cpp")
set_source_files_properties("${root}/src/core/copy/kernels/portable.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_features(core PUBLIC cxx_std_20)
target_compile_options(core PRIVATE -O3 -Wall -Wextra -Werror)
target_include_directories(core
  PUBLIC "${root}/src" "${PROJECT_BINARY_DIR}/include" "${PROJECT_BINARY_DIR}/generated")

set(gtest /usr/src/googletest/googletest)
file(GLOB tests ../core/util/*.cpp ../core/copy/*.cpp ../core/memory/area_test.cpp
  ../core/memory/range_allocator_test.cpp)
add_executable(core_tests ${tests} ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
set_source_files_properties(../core/copy/wide_kernels.cpp ${gtest}/src/gtest-all.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(core_tests PRIVATE .. ${gtest} ${gtest}/include)
target_link_libraries(core_tests PRIVATE core Threads::Threads)

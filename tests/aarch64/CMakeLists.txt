# Cross-builds transom::core and its tests with Debian's aarch64 compiler and GoogleTest sources.
cmake_minimum_required(VERSION 3.20)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
project(transom_on_aarch64 LANGUAGES CXX)

find_package(Threads REQUIRED)
set(TRANSOM_WITH_MPI OFF)
add_subdirectory(../.. transom)
target_compile_options(transom_core PRIVATE -O3)

set(gtest /usr/src/googletest/googletest)
file(GLOB tests ../core/*.cpp)
add_executable(core_tests ${tests} ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
target_include_directories(core_tests PRIVATE .. ../../src ${gtest} ${gtest}/include)
target_link_libraries(core_tests PRIVATE transom::core Threads::Threads)

# Builds transom::fortran with your project's own Fortran compiler. This file is installed as
# CMakeLists.txt, for a project that has enabled C, CXX and Fortran:
#   find_package(transom REQUIRED COMPONENTS c)
#   add_subdirectory(PREFIX/share/transom/fortran transom-fortran)
cmake_minimum_required(VERSION 3.20)
if(NOT TARGET transom::c OR TARGET transom::fortran OR NOT CMAKE_C_COMPILER_LOADED)
  message(FATAL_ERROR "Enable C, CXX and Fortran, and call find_package(transom COMPONENTS c) "
    "without the component fortran, before you add this folder.")
endif()
find_package(MPI 3.0 REQUIRED COMPONENTS Fortran)

include(library.cmake)
transom_find_fortran_header(header)
if(NOT header)
  message(FATAL_ERROR "Name the ISO_Fortran_binding.h of ${CMAKE_Fortran_COMPILER} with "
    "-DTRANSOM_FORTRAN_BINDING_HEADER.")
endif()
transom_add_fortran_library("${header}")
add_library(transom::fortran ALIAS transom_fortran)

# Finds the CUDA toolkit, and sets transom_has_cuda. nvcc runs as a custom command: a library that
# enabled the CUDA language would need every project above it to do the same.

set(transom_has_cuda FALSE)
string(TOUPPER "${TRANSOM_WITH_CUDA}" transom_wants_cuda)

function(transom_without_cuda why)
  if(NOT transom_wants_cuda STREQUAL "AUTO")
    message(FATAL_ERROR "TRANSOM_WITH_CUDA is on, but ${why}")
  endif()
  message(STATUS "Transom: transom::cuda is left out, as ${why}")
endfunction()

if(NOT transom_wants_cuda)
  return()
endif()
find_package(CUDAToolkit 12.0 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  transom_without_cuda("no CUDA toolkit of version 12 or later was found. Set CUDAToolkit_ROOT")
  return()
endif()

set(TRANSOM_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}" CACHE FILEPATH "The compiler that nvcc uses")
set(transom_nvcc "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${TRANSOM_CUDA_HOST_COMPILER}")
file(WRITE "${PROJECT_BINARY_DIR}/empty.cu" "")
execute_process(COMMAND ${transom_nvcc} -E "${PROJECT_BINARY_DIR}/empty.cu"
  RESULT_VARIABLE transom_nvcc_status ERROR_VARIABLE transom_nvcc_error OUTPUT_QUIET)
if(NOT transom_nvcc_status EQUAL 0)
  transom_without_cuda(
    "nvcc does not take this compiler. Set TRANSOM_CUDA_HOST_COMPILER.\n${transom_nvcc_error}")
  return()
endif()
set(transom_has_cuda TRUE)

set(transom_architectures 75 80 86 89 90)
if(CUDAToolkit_VERSION VERSION_LESS 13)
  list(PREPEND transom_architectures 70)
endif()
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND transom_architectures 100 120)
endif()
set(TRANSOM_CUDA_ARCHITECTURES "${transom_architectures}" CACHE STRING
  "The GPUs to compile for, or native. The last also gets PTX, which newer ones compile")
if(TRANSOM_CUDA_ARCHITECTURES STREQUAL native)
  set(transom_gpu_code -arch=native)
elseif(TRANSOM_CUDA_ARCHITECTURES MATCHES "^([0-9]+[af]?;)*([0-9]+[af]?)$")
  list(TRANSFORM TRANSOM_CUDA_ARCHITECTURES REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0"
    OUTPUT_VARIABLE transom_gpu_code)
  list(GET TRANSOM_CUDA_ARCHITECTURES -1 transom_newest)
  list(APPEND transom_gpu_code -gencode=arch=compute_${transom_newest},code=compute_${transom_newest})
else()
  message(FATAL_ERROR "TRANSOM_CUDA_ARCHITECTURES is \"${TRANSOM_CUDA_ARCHITECTURES}\". Give native, or "
    "compute capabilities without their dots, as in \"80;90\"")
endif()

# transom_compile_cuda(<variable for the object file> <source> STANDARD <17 or 20>
#                      [[SYSTEM_]INCLUDE_DIRECTORIES <directory>...] [DEFINITIONS <definition>...])
function(transom_compile_cuda out source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" STANDARD
    "INCLUDE_DIRECTORIES;SYSTEM_INCLUDE_DIRECTORIES;DEFINITIONS")
  get_filename_component(name "${source}" NAME)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.o")
  list(TRANSFORM arg_INCLUDE_DIRECTORIES PREPEND -I)
  list(TRANSFORM arg_SYSTEM_INCLUDE_DIRECTORIES PREPEND -isystem=)
  list(TRANSFORM arg_DEFINITIONS PREPEND -D)
  set(flags -std=c++${arg_STANDARD} -O3 -Xcompiler=-fPIC,-Wall,-Wextra -Wno-deprecated-gpu-targets)
  if(TRANSOM_WARNINGS_AS_ERRORS)
    list(APPEND flags -Werror=all-warnings -Xcompiler=-Werror)
  endif()
  add_custom_command(OUTPUT "${object}"
    COMMAND ${transom_nvcc} ${flags} ${transom_gpu_code}
      ${arg_INCLUDE_DIRECTORIES} ${arg_SYSTEM_INCLUDE_DIRECTORIES} ${arg_DEFINITIONS}
      -MD -MF "${object}.d" -c "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${object}"
    DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Building CUDA object ${name}.o" VERBATIM)
  set(${out} "${object}" PARENT_SCOPE)
endfunction()

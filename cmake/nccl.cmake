# Finds NCCL, and sets transom_has_nccl. Nothing links to it: it is loaded when it is asked for.

set(transom_has_nccl FALSE)
string(TOUPPER "${TRANSOM_WITH_NCCL}" transom_wants_nccl)
if(NOT transom_wants_nccl)
  return()
endif()

set(transom_nccl_problem "transom::cuda is not built")
if(transom_has_cuda)
  find_path(TRANSOM_NCCL_INCLUDE_DIR nccl.h
    HINTS ${NCCL_ROOT} ENV NCCL_ROOT ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
  set(transom_nccl_problem "no NCCL of version 2.18 or later was found. Set NCCL_ROOT")
endif()
if(transom_has_cuda AND TRANSOM_NCCL_INCLUDE_DIR)
  file(STRINGS "${TRANSOM_NCCL_INCLUDE_DIR}/nccl.h" transom_nccl_version
    REGEX "^#define NCCL_VERSION_CODE")
  string(REGEX MATCH "[0-9]+" transom_nccl_version "${transom_nccl_version}")
  if(transom_nccl_version GREATER_EQUAL 21800)
    set(transom_has_nccl TRUE)
    find_file(TRANSOM_NCCL_LIBRARY libnccl.so.2 HINTS "${TRANSOM_NCCL_INCLUDE_DIR}/.."
      PATH_SUFFIXES lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}")
    return()
  endif()
endif()

if(NOT transom_wants_nccl STREQUAL "AUTO")
  message(FATAL_ERROR "TRANSOM_WITH_NCCL is on, but ${transom_nccl_problem}")
endif()
message(STATUS "Transom: the nccl route is left out, as ${transom_nccl_problem}")

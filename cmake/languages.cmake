# The libraries need only a C++ compiler. The tests and the examples of the C interface are in C.
if(transom_is_top_level AND (BUILD_TESTING OR TRANSOM_BUILD_EXAMPLES))
  enable_language(C)
endif()

# An enclosing project may have chosen its MPI in another language.
include("${CMAKE_CURRENT_LIST_DIR}/mpi-family.cmake")
transom_spread_mpi()

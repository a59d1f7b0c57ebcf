# Open MPI's handles are pointers and MPICH's are integers, so a mixture crashes in its first call.

# Sets `headers` and `library` to the families of those of MPI::MPI_CXX: "Open MPI" or "MPICH",
# which stands for all the others.
function(transom_find_mpi_family headers library)
  set(headers_test "#include <mpi.h>\nint main() { return OPEN_MPI; }")
  set(library_test "extern char ompi_mpi_comm_world[];\nint main() { return *ompi_mpi_comm_world; }")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/transom-mpi-family")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE EXECUTABLE)
  foreach(part IN ITEMS headers library)
    file(WRITE "${folder}/${part}.cpp" "${${part}_test}\n")
    try_compile(transom_is_open_mpi "${folder}" "${folder}/${part}.cpp" LINK_LIBRARIES MPI::MPI_CXX)
    set(${${part}} MPICH PARENT_SCOPE)
    if(transom_is_open_mpi)
      set(${${part}} "Open MPI" PARENT_SCOPE)
    endif()
    unset(transom_is_open_mpi CACHE)
  endforeach()
endfunction()

# Sets `problem` to a sentence unless MPI::MPI_CXX is all of one family, and of `family` if that is
# set. Otherwise it sets `family`.
function(transom_check_mpi_family family problem)
  transom_find_mpi_family(of_headers of_library)
  set(advice "Name one MPI with -DMPI_CXX_COMPILER, in a fresh build folder.")
  set(${problem} "" PARENT_SCOPE)
  if(NOT of_headers STREQUAL of_library)
    set(${problem} "The MPI headers in ${MPI_CXX_INCLUDE_DIRS} are of the ${of_headers} family, but \
${MPI_CXX_LIBRARIES} is of the ${of_library} family. ${advice}" PARENT_SCOPE)
  elseif(${family} AND NOT ${family} STREQUAL of_headers)
    set(${problem} "Transom was built for the ${${family}} family, but this project's MPI is of the \
${of_headers} family. ${advice}" PARENT_SCOPE)
  endif()
  set(${family} "${of_headers}" PARENT_SCOPE)
endfunction()

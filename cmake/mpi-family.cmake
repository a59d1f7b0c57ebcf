# Keeps a project on one MPI, in all its languages. FindMPI looks for each language's MPI on its own.
# But Open MPI's handles are pointers and MPICH's are integers, so a mixture crashes in its first call.
cmake_policy(VERSION 3.20)

# Sets `out` to the path of a compiler wrapper. A generic name such as mpicxx may later lead to
# another MPI, so this is the last link that still names this one: on Debian, mpic++.openmpi.
function(transom_resolve_mpi_wrapper out wrapper)
  get_filename_component(wrapper "${wrapper}" PROGRAM)
  while(IS_SYMLINK "${wrapper}")
    file(READ_SYMLINK "${wrapper}" link)
    if(NOT link MATCHES "^/.*/mpi[^/]*$")
      break()
    endif()
    set(wrapper "${link}")
  endwhile()
  set(${out} "${wrapper}" PARENT_SCOPE)
endfunction()

# Sets `out` to the wrapper for `language` that is installed with `wrapper`, or to nothing.
function(transom_sibling_mpi_wrapper out wrapper language)
  set(${out} "" PARENT_SCOPE)
  transom_resolve_mpi_wrapper(wrapper "${wrapper}")
  get_filename_component(folder "${wrapper}" DIRECTORY)
  get_filename_component(name "${wrapper}" NAME)
  if(name MATCHES "^mpii(cx|cpx|fx|cc|cpc|fort)(.*)$") # Intel MPI, for Intel's compilers
    set(of_C icx icc)
    set(of_CXX icpx icpc)
    set(of_Fortran ifx ifort)
  elseif(name MATCHES "^mpi(cc|gcc|cxx|c\\+\\+|CC|gxx|fort|fc|f90|f77)(.*)$")
    set(of_C cc)
    set(of_CXX cxx c++ CC)
    set(of_Fortran fort f90)
  else()
    return()
  endif()
  foreach(stem IN LISTS of_${language})
    if(EXISTS "${folder}/mpi${stem}${CMAKE_MATCH_2}")
      set(${out} "${folder}/mpi${stem}${CMAKE_MATCH_2}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Sets `out` to the wrapper that the project has named, found or compiles with, or to nothing.
function(transom_chosen_mpi_wrapper out)
  set(${out} "" PARENT_SCOPE)
  foreach(language IN ITEMS Fortran C CXX) # the last one counts
    if(MPI_${language}_COMPILER)
      set(${out} "${MPI_${language}_COMPILER}" PARENT_SCOPE)
    elseif(CMAKE_${language}_COMPILER MATCHES "(^|/)mpi[^/]*$")
      set(${out} "${CMAKE_${language}_COMPILER}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Gives each language that has no MPI yet the one that the project has for another. The cache carries
# that to other folders, and to languages that are enabled later.
function(transom_spread_mpi)
  transom_chosen_mpi_wrapper(chosen)
  foreach(language IN ITEMS C CXX Fortran)
    if(chosen AND NOT MPI_${language}_COMPILER AND NOT MPI_${language}_LIB_NAMES
        AND NOT CMAKE_${language}_COMPILER MATCHES "(^|/)mpi[^/]*$")
      transom_sibling_mpi_wrapper(sibling "${chosen}" ${language})
      if(sibling)
        set(MPI_${language}_COMPILER "${sibling}" CACHE FILEPATH "MPI compiler for ${language}" FORCE)
        mark_as_advanced(MPI_${language}_COMPILER)
      endif()
    endif()
  endforeach()
endfunction()

# Sets `headers` and `library` to the families of those that FindMPI has cached for a language:
# "Open MPI", or "MPICH", which stands for all the others. They are empty if no MPI can be linked.
function(transom_find_mpi_family language headers library)
  set(extension_C c)
  set(extension_CXX cpp)
  set(extension_Fortran f90)
  if(language STREQUAL "Fortran")
    set(uses_symbol "interface\nsubroutine f() bind(C, name='@')\nend subroutine\nend interface\ncall f()\nend")
  else()
    set(uses_symbol "#ifdef __cplusplus\nextern \"C\"\n#endif\nchar @(void);\nint main(void) { return @(); }")
  endif()
  string(REPLACE @ ompi_mpi_comm_world open_mpi_library "${uses_symbol}")
  string(REPLACE @ MPI_Init any_library "${uses_symbol}")
  set(open_mpi_headers "#include <mpi.h>\nint main(void) { return OPEN_MPI; }")

  set(includes ${MPI_${language}_COMPILER_INCLUDE_DIRS} ${MPI_${language}_ADDITIONAL_INCLUDE_DIRS})
  if(MPI_${language}_HEADER_DIR)
    list(APPEND includes "${MPI_${language}_HEADER_DIR}")
  endif()
  set(libraries)
  foreach(name IN LISTS MPI_${language}_LIB_NAMES)
    if(MPI_${name}_LIBRARY)
      list(APPEND libraries "${MPI_${name}_LIBRARY}")
    endif()
  endforeach()
  separate_arguments(link_flags NATIVE_COMMAND "${MPI_${language}_LINK_FLAGS}")
  list(JOIN link_flags " " link_flags)
  if(link_flags)
    set(link_flags "SHELL:${link_flags}")
  endif()

  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/transom-mpi-family")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE EXECUTABLE)
  foreach(probe IN ITEMS open_mpi_library any_library open_mpi_headers)
    set(has_${probe} ${has_open_mpi_library})
    if((probe STREQUAL "any_library" AND has_open_mpi_library)
        OR (probe STREQUAL "open_mpi_headers" AND language STREQUAL "Fortran"))
      continue()
    endif()
    set(source "${folder}/${probe}.${extension_${language}}")
    file(WRITE "${source}" "${${probe}}\n")
    try_compile(transom_probe_builds "${folder}" "${source}"
      CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${includes}"
      COMPILE_DEFINITIONS -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
      LINK_OPTIONS ${link_flags} LINK_LIBRARIES ${libraries})
    set(has_${probe} ${transom_probe_builds})
    unset(transom_probe_builds CACHE)
  endforeach()

  foreach(part IN ITEMS headers library)
    if(NOT has_any_library)
      set(${${part}} "" PARENT_SCOPE)
    elseif(has_open_mpi_${part})
      set(${${part}} "Open MPI" PARENT_SCOPE)
    else()
      set(${${part}} MPICH PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Sets `problem` to a sentence unless the MPIs of all languages are of one family, and of `family` if
# that is set. Otherwise it sets `family`. An MPI that the project finds later is checked at the end
# of the configuration.
function(transom_check_mpi_family family problem)
  set(${problem} "" PARENT_SCOPE)
  set(wanted "${${family}}")
  get_property(enabled GLOBAL PROPERTY ENABLED_LANGUAGES)
  foreach(language IN ITEMS CXX C Fortran)
    if(NOT language IN_LIST enabled OR NOT (MPI_${language}_LIB_NAMES
        OR "${MPI_${language}_COMPILER}" STREQUAL "${CMAKE_${language}_COMPILER}"))
      continue()
    endif()
    get_property(of_library GLOBAL PROPERTY transom_mpi_family_${language})
    set(of_headers "${of_library}")
    if(NOT of_library)
      transom_find_mpi_family(${language} of_headers of_library)
    endif()
    set(its "MPI for ${language} (${MPI_${language}_COMPILER})")
    set(advice "Name one MPI with -DMPI_${language}_COMPILER, in a fresh build folder.")
    if(NOT of_headers STREQUAL of_library)
      set(${problem} "The headers of the ${its} are of the ${of_headers} family, but its library is \
of the ${of_library} family. ${advice}" PARENT_SCOPE)
      return()
    elseif(of_library AND wanted AND NOT wanted STREQUAL of_library)
      set(${problem} "Transom is built for the ${wanted} family, but this project's ${its} is of the \
${of_library} family. ${advice}" PARENT_SCOPE)
      return()
    elseif(of_library)
      set(wanted "${of_library}")
      set_property(GLOBAL PROPERTY transom_mpi_family_${language} "${of_library}")
    endif()
  endforeach()
  set(${family} "${wanted}" PARENT_SCOPE)

  get_property(is_deferred GLOBAL PROPERTY transom_mpi_family SET)
  if(NOT is_deferred)
    set_property(GLOBAL PROPERTY transom_mpi_family "${wanted}")
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL transom_check_later_mpis)
  endif()
endfunction()

function(transom_check_later_mpis)
  get_property(transom_family GLOBAL PROPERTY transom_mpi_family)
  transom_check_mpi_family(transom_family transom_problem)
  if(transom_problem)
    message(FATAL_ERROR "${transom_problem}")
  endif()
endfunction()

# Finds MPI::MPI_<language> of the MPI that another language already has, and sets
# MPI_<language>_FOUND. It stays quiet if that MPI lacks the language, and takes no other in its place.
macro(transom_find_mpi_for language)
  transom_spread_mpi()
  set(MPI_${language}_FOUND FALSE)
  if(NOT CMAKE_${language}_COMPILER_LOADED)
    # FindMPI needs the compiler.
  elseif(MPI_${language}_COMPILER OR MPI_${language}_LIB_NAMES)
    transom_find_mpi_quietly(${language})
  else() # only a compiler that has MPI built in will do, as on a Cray
    set(MPI_${language}_COMPILER "${CMAKE_${language}_COMPILER}")
    transom_find_mpi_quietly(${language})
    unset(MPI_${language}_COMPILER)
  endif()
endmacro()

# Leaves MPI_FOUND as it was, since that speaks of the languages that are needed.
macro(transom_find_mpi_quietly language)
  set(transom_mpi_was_found "${MPI_FOUND}")
  find_package(MPI 3.0 QUIET COMPONENTS ${language})
  if(transom_mpi_was_found)
    set(MPI_FOUND TRUE)
  endif()
endmacro()

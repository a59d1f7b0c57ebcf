# An application that is not in C++, and that looks for MPI by itself too.
#   FIRST        the one language that it begins with: C or Fortran
#   EARLY        a language whose MPI it finds before Transom
#   LATER        languages that it enables after Transom, and then finds the MPI of
#   FROM_SOURCE  the installed source of the Fortran module, to build in place of the library
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES ${FIRST})

if(EARLY)
  enable_language(${EARLY})
  find_package(MPI REQUIRED COMPONENTS ${EARLY})
endif()

string(TOLOWER ${FIRST} part)
if(TRANSOM_SOURCE)
  add_subdirectory("${TRANSOM_SOURCE}" transom EXCLUDE_FROM_ALL)
elseif(FROM_SOURCE)
  enable_language(C)
  find_package(transom 0.1 REQUIRED COMPONENTS c)
  add_subdirectory("${FROM_SOURCE}" transom-fortran)
else()
  find_package(transom 0.1 REQUIRED COMPONENTS ${part})
endif()

set(extension_C c)
set(extension_Fortran f90)
add_executable(app "${EXAMPLES}/first_program.${extension_${FIRST}}")
target_link_libraries(app PRIVATE transom::${part})

foreach(language IN LISTS LATER ITEMS ${FIRST})
  enable_language(${language})
  find_package(MPI REQUIRED COMPONENTS ${language})
  target_link_libraries(app PRIVATE MPI::MPI_${language})
endforeach()

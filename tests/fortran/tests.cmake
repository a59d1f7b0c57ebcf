# Each target has a folder for its own module files.
function(transom_configure_fortran_test name)
  transom_configure_fortran(${name})
  target_link_libraries(${name} PRIVATE transom::fortran)
  target_compile_options(${name} PRIVATE "$<$<Fortran_COMPILER_ID:GNU>:-O0;-fcheck=bounds>")
  set_target_properties(${name} PROPERTIES
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/fortran/${name}")
endfunction()

add_executable(fortran_tests fortran/support.f90 fortran/memory_tests.f90 fortran/engine_tests.f90
  fortran/plan_tests.f90 fortran/descriptor_tests.f90 fortran/main.f90)
transom_configure_fortran_test(fortran_tests)
set(program "$<TARGET_FILE:fortran_tests>")
foreach(ranks IN ITEMS 1 2 3 1,1)
  transom_add_mpi_test(fortran.${ranks} LABEL fortran RANKS ${ranks} PRINTS "all passed"
    COMMAND "${program}")
endforeach()
foreach(route IN ITEMS message rma)
  transom_add_mpi_test(fortran.${route} LABEL fortran RANKS 2 PRINTS "all passed"
    ENVIRONMENT TRANSOM_ROUTE=${route} COMMAND "${program}")
endforeach()
transom_add_mpi_test(fortran.checked LABEL fortran RANKS 2 PRINTS "all passed"
  ENVIRONMENT TRANSOM_CHECK=1 COMMAND "${program}")

transom_add_mpi_test(fortran.progress_thread LABEL fortran RANKS 2 CONCURRENT PRINTS "all passed"
  ENVIRONMENT TRANSOM_ROUTE=message COMMAND "${program}" progress_thread)
transom_add_mpi_test(fortran.library_error LABEL fortran RANKS 2 CONCURRENT
  FAILS_WITH "put of 3 elements does not fit rank 0's view of 2" COMMAND "${program}" library_error)
transom_add_mpi_test(fortran.binding_error LABEL fortran RANKS 2 CONCURRENT
  FAILS_WITH "transom: rank 0's view of 2 has no element .3." COMMAND "${program}" binding_error)

if(BUILD_SHARED_LIBS)
  # It is a target of its own, as MPI's flags for Fortran would reach the C compiler too.
  add_library(fortran_spy OBJECT fortran/spy.c)
  target_link_libraries(fortran_spy PRIVATE transom::c ${CMAKE_DL_LIBS})
  set_target_properties(fortran_spy PROPERTIES UNITY_BUILD OFF)
  add_executable(fortran_no_copy fortran/support.f90 fortran/no_copy.f90)
  transom_configure_fortran_test(fortran_no_copy)
  target_link_libraries(fortran_no_copy PRIVATE fortran_spy)
  transom_add_mpi_test(fortran.no_copy LABEL fortran RANKS 1 CONCURRENT
    COMMAND "$<TARGET_FILE:fortran_no_copy>")
endif()

if(transom_has_cuda)
  add_executable(fortran_sim_tests fortran/support.f90 fortran/device.f90)
  transom_configure_fortran_test(fortran_sim_tests)
  target_link_libraries(fortran_sim_tests PRIVATE simulator on_simulator spy)
  set_target_properties(fortran_sim_tests PROPERTIES ENABLE_EXPORTS ON)
  transom_add_mpi_test(fortran.sim LABEL fortran RANKS 2 COMMAND "$<TARGET_FILE:fortran_sim_tests>")
endif()

if(TRANSOM_BUILD_EXAMPLES)
  transom_add_mpi_test(fortran.first_program LABEL fortran RANKS 3 CONCURRENT PRINTS "rank 0 got 2"
    COMMAND "$<TARGET_FILE:first_program_fortran>")
  transom_add_mpi_test(fortran.heat LABEL fortran RANKS 2 PRINTS "heat on rank 1: right"
    COMMAND "$<TARGET_FILE:heat_fortran>")
endif()

# Each Fortran block of the manual is a whole program or module, or becomes the body of a subroutine
# among the names that manual_context.f90 declares.
set(page "${PROJECT_SOURCE_DIR}/docs/fortran.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${page}")
file(READ "${page}" rest)
set(code "")
set(blocks 0)
while(rest MATCHES "```fortran\n([^`]*)```(.*)")
  set(block "${CMAKE_MATCH_1}")
  set(rest "${CMAKE_MATCH_2}")
  math(EXPR blocks "${blocks} + 1")
  if(NOT block MATCHES "^(program|module) ")
    string(PREPEND block "subroutine block_${blocks}\nuse manual_context\nimplicit none\n")
    string(APPEND block "end subroutine\n")
  endif()
  string(APPEND code "${block}")
endwhile()
if(blocks EQUAL 0)
  message(FATAL_ERROR "No code was found in ${page}")
endif()
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/fortran/manual.txt" "${code}")
configure_file("${CMAKE_CURRENT_BINARY_DIR}/fortran/manual.txt" fortran/manual.f90 COPYONLY)

add_library(fortran_statements STATIC fortran/misuse.F90 fortran/manual_context.f90
  "${CMAKE_CURRENT_BINARY_DIR}/fortran/manual.f90")
transom_configure_fortran_test(fortran_statements)

if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  set(includes "$<TARGET_PROPERTY:fortran_statements,INCLUDE_DIRECTORIES>")
  set(case 0)
  foreach(expected IN ITEMS Non-variable "vector subscript" "INTENT.IN." Non-variable Non-variable
      Non-variable "no matching specific" "vector subscript" "Type mismatch")
    math(EXPR case "${case} + 1")
    add_test(NAME fortran.misuse.${case} COMMAND_EXPAND_LISTS
      COMMAND "${transom_support}/expect" failure "Error: [^\n]*${expected}"
        "${CMAKE_Fortran_COMPILER}" -fsyntax-only -DMISUSE=${case}
        "-I$<JOIN:${includes},$<SEMICOLON>-I>" "${CMAKE_CURRENT_LIST_DIR}/misuse.F90")
    set_tests_properties(fortran.misuse.${case} PROPERTIES LABELS fortran TIMEOUT 60
      ENVIRONMENT LC_ALL=C)
  endforeach()
endif()

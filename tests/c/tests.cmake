function(transom_add_c_test_program name)
  transom_add_test_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE transom::c mpi_main spy)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

transom_add_c_test_program(c_tests
  c/view_test.cpp
  c/area_test.cpp
  c/copy_test.cpp
  c/signal_test.cpp
  c/update_test.cpp
  c/array_test.cpp
  c/pattern_test.cpp)
target_compile_definitions(c_tests PRIVATE
  TEST_VERSION="${PROJECT_VERSION}" TEST_HAS_CUDA=$<BOOL:${transom_has_cuda}>)
set(c_suite COMMAND "$<TARGET_FILE:c_tests>"  --time-limit=60)
foreach(ranks IN ITEMS 1 2 3 1,1)
  string(REPLACE "," "+" name c.${ranks})
  transom_add_mpi_test(${name} LABEL c RANKS ${ranks} ${c_suite})
endforeach()
foreach(route IN ITEMS rma message)
  transom_add_mpi_test(c.${route} LABEL c RANKS 2 ENVIRONMENT TRANSOM_ROUTE=${route} ${c_suite})
endforeach()
transom_add_mpi_test(c.checked LABEL c RANKS 2 ENVIRONMENT TRANSOM_CHECK=1 ${c_suite})
transom_add_mpi_test(c.or_abort LABEL c RANKS 2 CONCURRENT FAILS_WITH "ending the job[^\n]*-5 is no transom_type"
  ${c_suite} --gtest_also_run_disabled_tests --gtest_filter=*AbortIfAsked)

if(transom_has_cuda)
  transom_add_test_objects(c_devices c/device_test.cpp)
  target_link_libraries(c_devices PUBLIC transom::c)
  transom_add_c_test_program(c_gpu_tests)
  target_link_libraries(c_gpu_tests PRIVATE c_devices on_gpu)
  add_dependencies(gpu_tests c_gpu_tests)
  transom_add_c_test_program(c_sim_tests)
  target_link_libraries(c_sim_tests PRIVATE c_devices simulator on_simulator)
  set_target_properties(c_sim_tests PROPERTIES ENABLE_EXPORTS ON) # for sim/mpi_query.cpp
  foreach(ranks IN ITEMS 2 1,1)
    string(REPLACE "," "+" name c.sim.${ranks})
    transom_add_mpi_test(${name} LABEL c RANKS ${ranks}
      COMMAND "$<TARGET_FILE:c_sim_tests>" --gtest_repeat=3) # each schedule once
    string(REPLACE c.sim cuda.c name ${name})
    transom_gpu_launcher(launcher ${ranks})
    transom_add_mpi_test(${name} LABEL cuda UNDER ${launcher} COMMAND "$<TARGET_FILE:c_gpu_tests>")
  endforeach()
endif()

transom_add_c_program(c_endings c/endings.c c/abi.c)
if(TARGET yield_when_idle)
  add_dependencies(c_endings yield_when_idle)
endif()
foreach(job IN ITEMS "3;before" "2,1;after" "2;never" "1,1;after;thread" "1,1;never;thread;unbound")
  list(POP_FRONT job ranks)
  string(JOIN . name c.endings ${job})
  transom_add_mpi_test(${name} LABEL c RANKS ${ranks} CONCURRENT COMMAND "$<TARGET_FILE:c_endings>" ${job})
endforeach()

if(BUILD_SHARED_LIBS)
  add_test(NAME c.exports COMMAND "${CMAKE_CURRENT_LIST_DIR}/exports" "$<TARGET_FILE:transom_c>"
    "${PROJECT_SOURCE_DIR}/include/transom.h" "$<TARGET_FILE:c_endings>")
  set_tests_properties(c.exports PROPERTIES LABELS c TIMEOUT 60)
endif()

if(TRANSOM_BUILD_EXAMPLES)
  foreach(example IN ITEMS first_program heat)
    foreach(ranks IN ITEMS 1 2 3 2,1)
      string(REPLACE "," "+" name c.example.${example}.${ranks})
      transom_add_mpi_test(${name} LABEL c RANKS ${ranks} CONCURRENT COMMAND "$<TARGET_FILE:${example}_c>")
    endforeach()
  endforeach()
endif()

# The C blocks of the manual's page, in order, are the body of one function.
set(page "${PROJECT_SOURCE_DIR}/docs/c.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${page}")
file(READ "${page}" rest)
set(code "")
while(rest MATCHES "```c\n([^`]*)```(.*)")
  string(APPEND code "${CMAKE_MATCH_1}")
  set(rest "${CMAKE_MATCH_2}")
endwhile()
file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/c_manual.c" CONTENT "#include <transom/transom.h>
#include <stdio.h>
int main(void) {
MPI_Init(NULL, NULL);
${code}
transom_halo_destroy(halo);
MPI_Finalize();
return fputs(transom_error_message(), stderr) < 0 || *transom_error_message() != 0;
}
")
transom_add_c_program(c_manual "${CMAKE_CURRENT_BINARY_DIR}/c_manual.c")
set_target_properties(c_manual PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
transom_add_mpi_test(c.manual LABEL c RANKS 2 CONCURRENT COMMAND "$<TARGET_FILE:c_manual>")

# A measurement, which is built only on request.
add_executable(put_cost EXCLUDE_FROM_ALL c/put_cost.cpp)
transom_configure(put_cost)
target_link_libraries(put_cost PRIVATE transom::c transom::mpi)

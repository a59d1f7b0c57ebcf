transom_add_test_program(random_tests random/random_area.cpp random/random_patterns.cpp
  random/random_test.cpp)
target_link_libraries(random_tests PRIVATE mpi_main spy)
if(NOT TRANSOM_SANITIZE)
  target_compile_options(random_tests PRIVATE -O1)
endif()

function(transom_add_random_programs name ranks)
  set(job RANKS ${ranks} COMMAND "$<TARGET_FILE:random_tests>")
  transom_add_mpi_test(random.${name} LABEL random ENVIRONMENT ${ARGN} ${job})
  transom_add_mpi_test(long.random.${name} LABEL long LONG
    ENVIRONMENT ${ARGN} TEST_OPERATIONS=1000000 ${job} --time-limit=7000)
endfunction()

foreach(route IN ITEMS shared rma message)
  transom_add_random_programs(${route} 3 TRANSOM_ROUTE=${route})
endforeach()
transom_add_random_programs(delayed 2 TRANSOM_ROUTE=rma TEST_DELAY=1)
transom_add_random_programs(hosts 2,1 TRANSOM_ROUTE=auto)
transom_add_random_programs(checked 3 TRANSOM_CHECK=1)
transom_add_random_programs(checked.hosts 2,1 TRANSOM_CHECK=1)

transom_add_mpi_test(long.soak LABEL long LONG RANKS 2,1 COMMAND "$<TARGET_FILE:random_tests>"
  --gtest_also_run_disabled_tests --gtest_filter=*Soak* --time-limit=7000)

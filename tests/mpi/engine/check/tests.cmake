transom_add_test_program(checker_tests
  mpi/engine/check/conflicts_test.cpp
  mpi/engine/check/delays_test.cpp
  mpi/engine/check/lifetimes_test.cpp
  mpi/engine/check/patterns_test.cpp)
target_link_libraries(checker_tests PRIVATE mpi_main spy Threads::Threads)

foreach(route IN ITEMS shared rma message)
  transom_add_mpi_test(checker.${route} LABEL checker RANKS 3 ENVIRONMENT TRANSOM_ROUTE=${route}
    COMMAND "$<TARGET_FILE:checker_tests>")
endforeach()
foreach(ranks IN ITEMS 2,1 1,1,1)
  string(REPLACE "," "+" name checker.${ranks})
  transom_add_mpi_test(${name} LABEL checker RANKS ${ranks}
    COMMAND "$<TARGET_FILE:checker_tests>" --gtest_filter=-*OnOneNode*)
endforeach()
transom_add_mpi_test(scale.checker LABEL scale RANKS 3
  COMMAND "$<TARGET_FILE:checker_tests>" --gtest_filter=*LargeTransposed*:*LargeStrided*)

if(TRANSOM_BUILD_EXAMPLES)
  foreach(example IN LISTS transom_host_examples ITEMS first_program)
    foreach(ranks IN ITEMS 3 2,1)
      string(REPLACE "," "+" name checker.${example}.${ranks})
      transom_add_mpi_test(${name} LABEL checker RANKS ${ranks} CONCURRENT
        ENVIRONMENT TRANSOM_CHECK=1 TRANSOM_PROGRESS_THREAD=off COMMAND "$<TARGET_FILE:${example}>")
      set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "transom:")
    endforeach()
  endforeach()
  if(transom_has_cuda)
    foreach(example IN ITEMS forces heat_on_gpu)
      transom_add_mpi_test(checker.${example} LABEL checker RANKS 2 ENVIRONMENT TRANSOM_CHECK=1
        COMMAND "$<TARGET_FILE:${example}_on_simulator>")
      set_tests_properties(checker.${example} PROPERTIES FAIL_REGULAR_EXPRESSION "transom:")
    endforeach()
  endif()
endif()

if(TARGET transom_tool)
  transom_launcher(launcher 2)
  list(JOIN launcher "$<SEMICOLON>" launcher)
  transom_add_mpi_test(tool LABEL tool COMMAND "${CMAKE_COMMAND}" "-DLAUNCH=${launcher}"
    "-DTOOL=$<TARGET_FILE:transom_tool>" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/tool"
    -P "${CMAKE_CURRENT_LIST_DIR}/bench_test.cmake")
  transom_add_mpi_test(tool.3 LABEL tool RANKS 3
    COMMAND "$<TARGET_FILE:transom_tool>" bench --pattern fetch-add,fence --rounds 1)
endif()

if(TRANSOM_BUILD_EXAMPLES)
  transom_add_mpi_test(example.first_program LABEL examples RANKS 3
    COMMAND "$<TARGET_FILE:first_program>")
  set_tests_properties(example.first_program PROPERTIES
    PASS_REGULAR_EXPRESSION "rank 0 got 2" FAIL_REGULAR_EXPRESSION "transom:|rank 1 got [^0]")
  foreach(example IN ITEMS conversion heat node_table pipeline tasks transpose updates wavefront)
    foreach(ranks IN ITEMS 1 2 3 4 2,1)
      string(REPLACE "," "+" name example.${example}.${ranks})
      transom_add_mpi_test(${name} LABEL examples RANKS ${ranks} COMMAND "$<TARGET_FILE:${example}>")
    endforeach()
  endforeach()
endif()

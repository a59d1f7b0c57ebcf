if(TARGET transom_tool)
  transom_add_test_program(report_tests tool/busy_program_test.cpp tool/compare_test.cpp
    tool/files_test.cpp tool/formats_test.cpp tool/sampling_test.cpp tool/stored_runs_test.cpp
    tool/trace_names_test.cpp tool/verdict_test.cpp
    "${PROJECT_SOURCE_DIR}/src/tool/bench/harness/sampling.cpp")
  target_link_libraries(report_tests PRIVATE transom_report GTest::gtest_main)
  target_compile_definitions(report_tests PRIVATE STORED_RUN="${CMAKE_CURRENT_LIST_DIR}/format_1.json")
  add_test(NAME tool.report COMMAND report_tests)
  set_tests_properties(tool.report PROPERTIES LABELS tool TIMEOUT 300)

  add_library(stuck_mpi MODULE tool/stuck_mpi.cpp)
  transom_configure(stuck_mpi)
  target_include_directories(stuck_mpi PRIVATE .)
  target_link_libraries(stuck_mpi PRIVATE MPI::MPI_CXX)
  transom_launcher(launcher 2)
  list(JOIN launcher "$<SEMICOLON>" launcher)
  foreach(script IN ITEMS bench troubled_runs)
    transom_add_mpi_test(tool.${script} LABEL tool COMMAND "${CMAKE_COMMAND}" "-DLAUNCH=${launcher}"
      "-DTOOL=$<TARGET_FILE:transom_tool>" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${script}"
      "-DSTUCK_MPI=$<TARGET_FILE:stuck_mpi>" -P "${CMAKE_CURRENT_LIST_DIR}/${script}_test.cmake")
  endforeach()
  add_library(faulty_mpi MODULE tool/faulty_mpi.cpp)
  transom_configure(faulty_mpi)
  target_include_directories(faulty_mpi PRIVATE .)
  target_link_libraries(faulty_mpi PRIVATE MPI::MPI_CXX)
  transom_add_mpi_test(doctor LABEL tool COMMAND "${CMAKE_COMMAND}" "-DLAUNCH=${launcher}"
    "-DTOOL=$<TARGET_FILE:transom_tool>" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/doctor"
    "-DFAULTY_MPI=$<TARGET_FILE:faulty_mpi>" -P "${CMAKE_CURRENT_LIST_DIR}/doctor_test.cmake")
  if(TRANSOM_PETSC_LIBRARY)
    add_library(lost_petsc MODULE tool/lost_petsc.cpp)
    transom_configure(lost_petsc)
    target_link_libraries(lost_petsc PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
    transom_add_mpi_test(tool.petsc LABEL tool COMMAND "${CMAKE_COMMAND}" "-DLAUNCH=${launcher}"
      "-DTOOL=$<TARGET_FILE:transom_tool>" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/petsc"
      "-DLOST_PETSC=$<TARGET_FILE:lost_petsc>" -P "${CMAKE_CURRENT_LIST_DIR}/petsc_test.cmake")
  endif()
  transom_add_mpi_test(doctor.2+2 LABEL tool RANKS 2,2 COMMAND "$<TARGET_FILE:transom_tool>" doctor
    PRINTS "Host host1.*Host host2.*Between nodes +(rma|message), as (MPI cannot|this MPI|a one-sided put).*auto +verified.*Nothing failed")
  transom_add_mpi_test(doctor.small_shm LABEL tool RANKS 2 UNDER "${transom_support}/small-shm"
    COMMAND "$<TARGET_FILE:transom_tool>" doctor PRINTS "little room for buffers.*raise --shm-size")
  transom_add_mpi_test(tool.3 LABEL tool RANKS 3
    COMMAND "$<TARGET_FILE:transom_tool>" bench -p halo,transpose,updates,fetch-add,fence
      --max-size 16k --rounds 1)
  # With two axes split, boxes for one peer differ in shape, and a datatype must keep their order.
  transom_add_mpi_test(tool.4 LABEL tool RANKS 4
    COMMAND "$<TARGET_FILE:transom_tool>" bench --grid 3x4x5 --fields 2 --width 2 --rounds 1 --tables
      --skip rma,message,one-sided,neighbourhood,persistent
    PRINTS "by-axis +[0-9].*datatypes +[0-9]")
  set(comparisons 3)
  if(TRANSOM_PETSC_LIBRARY) # the only rival in building a mesh
    set(comparisons 5)
  endif()
  transom_add_mpi_test(tool.plans LABEL tool RANKS 3
    COMMAND "$<TARGET_FILE:transom_tool>" bench -s 4k --rounds 1 --tables --skip rma,message,one-sided
      -p mesh,mesh-reduce,mesh-build,mesh-build-range,pencils
    PRINTS "Of ${comparisons} comparisons.*mesh-reduce.*pencils.*in-place.*Alltoall")
  transom_add_mpi_test(tool.2+1 LABEL tool RANKS 2,1
    COMMAND "$<TARGET_FILE:transom_tool>" bench -p halo,ping-pong --grid 4^3 -s 8 --rounds 1
    PRINTS "3 ranks on 2 nodes.*halo.*2 ranks on 2 nodes.*halo.*ping-pong.*2 ranks on one node.*halo.*ping-pong")
  # The cubes have edges of 1 and 5, so the slabs are empty or unequal.
  transom_add_mpi_test(tool.permute LABEL tool RANKS 2,1
    COMMAND "$<TARGET_FILE:transom_tool>" bench -p permute,permute-exposed,strided -s 16,2000
      --rounds 1 --skip one-sided --tables
    PRINTS "permute-exposed, 3 ranks on 2 nodes.* auto. +shared +rma +message ")
  # Each row has three ratios: to the two baselines, and to the floor.
  transom_add_mpi_test(tool.floor LABEL tool RANKS 1,1
    COMMAND "$<TARGET_FILE:transom_tool>" bench -p rate --rounds 1 --skip one-sided,rma,message --tables
    PRINTS "8 B +[^a-z]*x +[^a-z]*x +[^a-z]*x")
  set_tests_properties(tool.2+1 tool.permute tool.floor PROPERTIES
    FAIL_REGULAR_EXPRESSION "PARTIAL|transom:")
endif()

if(TRANSOM_BUILD_EXAMPLES)
  transom_add_mpi_test(example.first_program LABEL examples RANKS 3 PRINTS "rank 0 got 2"
    COMMAND "$<TARGET_FILE:first_program>")
  set_tests_properties(example.first_program PROPERTIES
    FAIL_REGULAR_EXPRESSION "transom:|rank 1 got [^0]")
  transom_launcher(launcher 2)
  list(JOIN launcher "$<SEMICOLON>" launcher)
  transom_add_mpi_test(trace LABEL examples COMMAND "${CMAKE_COMMAND}" "-DLAUNCH=${launcher}"
    "-DPROGRAM=$<TARGET_FILE:first_program>" "-DUPDATES=$<TARGET_FILE:updates>"
    "-DPARTICLES=$<TARGET_FILE:particles>" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/trace"
    -P "${CMAKE_CURRENT_LIST_DIR}/trace_test.cmake")
  set(transom_host_examples conjugate_gradients conversion fft heat node_table particles pipeline search tasks transpose updates
    wavefront)
  foreach(example IN LISTS transom_host_examples)
    foreach(ranks IN ITEMS 1 2 3 4 2,1)
      string(REPLACE "," "+" name example.${example}.${ranks})
      transom_add_mpi_test(${name} LABEL examples RANKS ${ranks} CONCURRENT
        COMMAND "$<TARGET_FILE:${example}>")
    endforeach()
  endforeach()
endif()

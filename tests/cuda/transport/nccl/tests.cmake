# The stream and halo suites by the nccl route, on the simulator and on GPUs, and its own tests.
target_sources(simulator PRIVATE sim/nccl_api.cpp)
target_include_directories(simulator SYSTEM PUBLIC "${TRANSOM_NCCL_INCLUDE_DIR}")
target_link_options(simulator INTERFACE -rdynamic) # the library looks NCCL's functions up by name
target_sources(cuda_sim_tests PRIVATE cuda/transport/nccl/route_test.cpp cuda/transport/nccl/simulator_test.cpp)

function(transom_add_nccl_test name)
  transom_add_cuda_test(nccl.${name} ${ARGN} ENVIRONMENT TRANSOM_ROUTE=nccl)
  set_tests_properties(cuda-sim.nccl.${name} PROPERTIES LABELS nccl)
  set_property(TEST cuda.nccl.${name} APPEND PROPERTY SKIP_REGULAR_EXPRESSION "a GPU for each rank")
endfunction()

foreach(job IN ITEMS "1;1" "2;6" "3;1" "1,1;6" "2,2;1")
  list(POP_FRONT job ranks repeats)
  string(REPLACE "," "+" name ${ranks})
  transom_add_nccl_test(${name} RANKS ${ranks} PROGRAM tests REPEAT ${repeats} SEED ${seed}
    FILTER Stream*:Nccl.*-*DISABLED*)
  math(EXPR seed "${seed} + 7")
endforeach()
foreach(ending IN ITEMS FinalizeCompletesAndFreesEverything AnEarlyLeaverServesAndFailsTheOthersFence
    AFaultInMidStreamSurfacesOnEveryRank AFaultSurfacesThoughItsRankNeverAsks)
  foreach(ranks IN ITEMS 3 2,1 1,1) # on one node, a stream gets stuck on the lost GPU's event
    string(REPLACE "," "+" name ${ranks}.${ending})
    transom_add_nccl_test(${name} RANKS ${ranks} PROGRAM ending_tests FILTER *.${ending} REPEAT 1 SEED 1)
  endforeach()
endforeach()

transom_add_mpi_test(cuda-sim.nccl.threads LABEL nccl RANKS 1,1 ENVIRONMENT TRANSOM_ROUTE=nccl
  COMMAND "$<TARGET_FILE:cuda_sim_tests>" --thread-level=multiple --gtest_filter=Nccl.*:*Threads)
transom_add_mpi_test(cuda-sim.nccl.planted_bugs LABEL nccl RANKS 2
  COMMAND "$<TARGET_FILE:cuda_sim_tests>" --gtest_filter=NcclSimulator.*)
if(TRANSOM_BUILD_EXAMPLES)
  transom_add_mpi_test(cuda-sim.nccl.heat_on_gpu LABEL nccl RANKS 2,1 ENVIRONMENT TRANSOM_ROUTE=nccl
    COMMAND "$<TARGET_FILE:heat_on_gpu_on_simulator>")
endif()

if(TRANSOM_NCCL_LIBRARY)
  transom_add_test_program(nccl_loading_tests cuda/transport/nccl/loading_test.cpp)
  target_include_directories(nccl_loading_tests SYSTEM PRIVATE "${TRANSOM_NCCL_INCLUDE_DIR}")
  target_link_libraries(nccl_loading_tests PRIVATE transom::cuda GTest::gtest_main ${CMAKE_DL_LIBS})
  transom_add_mpi_test(nccl.loading LABEL nccl COMMAND "$<TARGET_FILE:nccl_loading_tests>")
endif()

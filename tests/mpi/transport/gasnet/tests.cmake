# The route suites on a real GASNet-EX. With supernodes of one rank it maps no other's memory, which
# is how one node tests its transfers.
transom_add_test_program(gasnet_tests mpi/transport/gasnet/route_test.cpp)
target_link_libraries(gasnet_tests PRIVATE mpi_main spy)

set(mapped TRANSOM_ROUTE=gasnet GASNET_HOST_DETECT=hostname) # test hosts share a host id
set(apart ${mapped} GASNET_SUPERNODE_MAXSIZE=1)

function(transom_add_gasnet_test name ranks settings)
  transom_add_mpi_test(gasnet.${name} LABEL gasnet RANKS ${ranks} ENVIRONMENT ${settings}
    COMMAND ${ARGN})
endfunction()

foreach(job IN ITEMS mapped.1 mapped.2 mapped.3 apart.2 apart.3 mapped.1+1 mapped.2+2)
  string(REGEX MATCH "(.*)\\.(.*)" job "${job}")
  set(settings "${${CMAKE_MATCH_1}}")
  string(REPLACE "+" "," ranks ${CMAKE_MATCH_2})
  transom_add_gasnet_test(${job} ${ranks} "${settings}" "${suite}")
endforeach()
transom_add_gasnet_test(own 3 "${apart};GASNET_MAX_SEGSIZE=64MB/P" "$<TARGET_FILE:gasnet_tests>")
transom_add_gasnet_test(threads 2 "${apart}" ${threaded} ${with_threads})
transom_add_gasnet_test(progress_thread 2 "${apart};TRANSOM_PROGRESS_THREAD=on" ${threaded} ${moving})
transom_add_gasnet_test(checker 3 "${mapped}" "$<TARGET_FILE:checker_tests>")
transom_add_gasnet_test(checker.hosts 1,1,1 "${mapped}" "$<TARGET_FILE:checker_tests>"
  --gtest_filter=-*OnOneNode*)
transom_add_endings(gasnet gasnet 3 ${apart})
transom_add_random_programs(gasnet 3 ${apart})
transom_add_random_programs(gasnet.hosts 2,1 ${mapped})
set_tests_properties(random.gasnet random.gasnet.hosts PROPERTIES LABELS gasnet)

# It calls the GASNet inside the library, which the library does not export, so it takes the objects.
add_executable(against_gasnet mpi/transport/gasnet/against_gasnet.cpp $<TARGET_OBJECTS:transom_mpi>)
transom_configure(against_gasnet)
target_include_directories(against_gasnet PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_options(against_gasnet PRIVATE ${transom_gasnet_options})
target_link_libraries(against_gasnet PRIVATE $<TARGET_PROPERTY:transom_mpi,LINK_LIBRARIES>)
transom_add_gasnet_test(comparison 2 "${apart}" "$<TARGET_FILE:against_gasnet>")

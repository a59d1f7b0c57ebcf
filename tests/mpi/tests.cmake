add_library(spy OBJECT support/spy.cpp)
transom_configure(spy)
target_include_directories(spy PRIVATE .)
target_link_libraries(spy PUBLIC transom::mpi)

transom_add_test_program(mpi_tests
  mpi/allocation_test.cpp
  mpi/area_test.cpp
  mpi/atomics_test.cpp
  mpi/copy_test.cpp
  mpi/node_memory_test.cpp
  mpi/signal_test.cpp
  mpi/threads_test.cpp
  support/harness_test.cpp
  support/mpi_main.cpp)
target_link_libraries(mpi_tests PRIVATE spy Threads::Threads)
set(suite "$<TARGET_FILE:mpi_tests>")
set(disabled "${suite}" --gtest_also_run_disabled_tests)

transom_add_test_program(finalize_tests mpi/finalize_test.cpp)
target_link_libraries(finalize_tests PRIVATE spy GTest::gtest_main)
file(STRINGS mpi/finalize_test.cpp endings REGEX "^TEST_F")
list(TRANSFORM endings REPLACE ".*, (.*)\\).*" "\\1")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mpi/finalize_test.cpp)

foreach(route IN ITEMS shared rma)
  set(on_route LABEL ${route} ENVIRONMENT TRANSOM_ROUTE=${route})
  foreach(ranks IN ITEMS 1 2 3 4)
    transom_add_mpi_test(${route}.${ranks} ${on_route} RANKS ${ranks} COMMAND "${suite}")
  endforeach()
  transom_add_mpi_test(${route}.threads ${on_route} RANKS 2
    COMMAND "${suite}" --thread-level=multiple --gtest_filter=Threads.*)
  foreach(ending IN LISTS endings)
    transom_add_mpi_test(${route}.finalize.${ending} ${on_route} RANKS 3
      COMMAND "$<TARGET_FILE:finalize_tests>" --gtest_filter=*.${ending})
  endforeach()
endforeach()

# Real nodes. As Debian configures it, Open MPI 4 makes no window over TCP without this setting.
set(across_nodes TRANSOM_ROUTE=auto)
if(transom_launcher_version MATCHES "\\(Open ?(RTE|MPI)\\) 4")
  list(APPEND across_nodes OMPI_MCA_osc=sm,pt2pt)
endif()
foreach(hosts IN ITEMS 1,1 2,1)
  string(REPLACE "," "+" name ${hosts})
  transom_add_mpi_test(hosts.${name} LABEL hosts RANKS ${hosts} ENVIRONMENT ${across_nodes}
    COMMAND "${suite}")
endforeach()

# More ranks than one step of the agreement on a node covers.
transom_add_mpi_test(shared.10 LABEL shared RANKS 10
  COMMAND "${suite}" --gtest_filter=Fences.Show*:Allocation.Refuses*Disagree:Signals.OfOne*)

transom_add_mpi_test(small_shm LABEL shared RANKS 2 UNDER "${transom_support}/small-shm"
  COMMAND ${disabled} --gtest_filter=*SmallShm.*)

transom_add_mpi_test(harness.fails LABEL harness RANKS 2 FAILS_WITH "rank 1.*planted.*FAILED"
  COMMAND ${disabled} --gtest_filter=Harness.*_Fails)
transom_add_mpi_test(harness.fails_fatally LABEL harness RANKS 2 FAILS_WITH "rank 1.*planted"
  COMMAND ${disabled} --gtest_filter=Harness.*_FailsFatally)
transom_add_mpi_test(harness.hangs LABEL harness RANKS 2 FAILS_WITH "Hangs is out of time"
  COMMAND ${disabled} --gtest_filter=Harness.*_Hangs --time-limit=1)

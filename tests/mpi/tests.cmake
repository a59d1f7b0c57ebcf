add_library(spy OBJECT support/delay.cpp support/spy.cpp)
transom_configure(spy)
target_include_directories(spy PRIVATE "${PROJECT_SOURCE_DIR}/src" .)
target_link_libraries(spy PUBLIC transom::mpi)
if(TARGET yield_when_idle)
  add_dependencies(spy yield_when_idle)
endif()

add_library(mpi_main OBJECT support/mpi_main.cpp)
transom_configure(mpi_main)
target_include_directories(mpi_main PRIVATE "${PROJECT_SOURCE_DIR}/src" .)
target_link_libraries(mpi_main PUBLIC transom::mpi GTest::gtest)

transom_add_test_program(footprint_tests mpi/area/footprint_test.cpp)
target_link_libraries(footprint_tests PRIVATE mpi_main spy)

transom_add_test_program(mpi_tests
  mpi/area/allocation_test.cpp
  mpi/area/area_test.cpp
  mpi/area/round_carrier_test.cpp
  mpi/comm/error_test.cpp
  mpi/comm/scale_test.cpp
  mpi/engine/atomics_test.cpp
  mpi/engine/all_reduce_test.cpp
  mpi/engine/selection_test.cpp
  mpi/engine/updates_test.cpp
  mpi/patterns/distributed_array_test.cpp
  mpi/patterns/mailbox_test.cpp
  mpi/engine/copy_test.cpp
  mpi/engine/engines_test.cpp
  mpi/area/expose_test.cpp
  mpi/plan/halo_memory_test.cpp
  mpi/plan/halo_test.cpp
  mpi/plan/layouts_test.cpp
  mpi/plan/redistribution_test.cpp
  mpi/plan/reduce_test.cpp
  mpi/area/heap_test.cpp
  mpi/window/node_memory_test.cpp
  mpi/runtime/progress_test.cpp
  mpi/engine/signal_test.cpp
  mpi/runtime/sleep_test.cpp
  mpi/engine/threads_test.cpp
  mpi/runtime/timeout_test.cpp
  mpi/comm/ordered_messages_test.cpp
  mpi/transport/handler_test.cpp
  mpi/transport/refusal_test.cpp
  mpi/transport/rma/revocation_test.cpp
  mpi/window/passive_progress_test.cpp
  mpi/transport/traffic_test.cpp
  mpi/transport/wire_test.cpp
  support/harness_test.cpp)
target_link_libraries(mpi_tests PRIVATE heap_count mpi_main spy Hwloc::Hwloc Threads::Threads)
set(suite "$<TARGET_FILE:mpi_tests>")
set(disabled "${suite}" --gtest_also_run_disabled_tests)

set(ending_sources mpi/sync/deadlock_test.cpp mpi/area/finalize_test.cpp)
transom_add_test_program(finalize_tests ${ending_sources})
target_link_libraries(finalize_tests PRIVATE spy GTest::gtest_main)
transom_test_names(endings ${ending_sources})

transom_add_test_program(protocol_tests mpi/engine/check/access_table_test.cpp mpi/comm/protocol_test.cpp
  mpi/engine/check/side_bytes_test.cpp mpi/runtime/backoff_test.cpp mpi/runtime/quirks_test.cpp
  mpi/comm/spare_buffers_test.cpp mpi/sync/partial_results_test.cpp mpi/transport/owner_sort_test.cpp)
target_link_libraries(protocol_tests PRIVATE transom::mpi GTest::gtest_main Threads::Threads)
add_test(NAME protocols COMMAND protocol_tests)
set_tests_properties(protocols PROPERTIES LABELS shared RUN_SERIAL ON TIMEOUT 300)

set(threaded "${suite}" --thread-level=multiple)
set(with_threads --gtest_filter=Threads.*:OneWayFences.*:Progress.*:Engines.*:Revocation.*:PassiveProgress.*:Updates.*)
set(moving --gtest_filter=Copies.*:Signals.*:Fences.*:Atomics.*:Exposed.*:Halos.*:HaloReductions.*:Redistributions.*:Heaps.*:Threads.*:Revocation.*:FarSelections.*:Mailboxes.*)
set(counting --gtest_filter=Traffic.OfAFence*:OneWayFences.*:Messages.FromAll*:Fences.MayBe*:Signals.OfOneSet*:Scale.*:SmallReductions.*:FewMailboxes.*)

# These expect a wait to notice by itself that a rank has left. On a busy core that takes longer than
# the deadlock detector's grace, and the error would be the detector's.
set(prompt_endings "FailsTheOthers(Collectives|Fence)|FailsItsNeighbours|FailsTheBuilding")

function(transom_add_endings name label ranks)
  foreach(ending IN LISTS endings)
    set(sharing CONCURRENT)
    if(ending MATCHES "${prompt_endings}" OR label STREQUAL gasnet)
      set(sharing)
    endif()
    transom_add_mpi_test(${name}.finalize.${ending} LABEL ${label} RANKS ${ranks} ${sharing}
      ENVIRONMENT ${ARGN} COMMAND "$<TARGET_FILE:finalize_tests>" --gtest_filter=*.${ending})
  endforeach()
endfunction()

# One node.
foreach(route IN ITEMS shared rma message)
  set(on_route LABEL ${route} ENVIRONMENT TRANSOM_ROUTE=${route})
  foreach(ranks IN ITEMS 1 2 3 4)
    transom_add_mpi_test(${route}.${ranks} ${on_route} RANKS ${ranks} COMMAND "${suite}")
  endforeach()
  transom_add_mpi_test(${route}.threads ${on_route} RANKS 2 COMMAND ${threaded} ${with_threads})
  transom_add_endings(${route} ${route} 3 TRANSOM_ROUTE=${route})
endforeach()
foreach(level IN ITEMS single serialized)
  transom_add_mpi_test(message.${level} LABEL message RANKS 2 ENVIRONMENT TRANSOM_ROUTE=message
    COMMAND "${suite}" --thread-level=${level} --gtest_filter=Signals.*:Progress.*:Threads.*:Engines.*)
endforeach()
foreach(route IN ITEMS rma message)
  transom_add_mpi_test(${route}.progress_thread LABEL ${route} RANKS 2
    ENVIRONMENT TRANSOM_ROUTE=${route} TRANSOM_PROGRESS_THREAD=on COMMAND ${threaded} ${moving})
endforeach()

# A network that holds one-sided calls back, and proof that a missing flush then shows.
foreach(ranks IN ITEMS 2 3)
  transom_add_mpi_test(delayed.${ranks} LABEL delayed RANKS ${ranks}
    ENVIRONMENT TRANSOM_ROUTE=rma TEST_DELAY=1 COMMAND "${suite}")
endforeach()
set(needs_flush "${suite}" --gtest_filter=Copies.HaveLandedAfterWaitTestOrFlush)
transom_add_mpi_test(delayed.catches_a_removed_flush LABEL delayed RANKS 2
  ENVIRONMENT TRANSOM_ROUTE=rma TEST_DELAY=1 TEST_DROP_FLUSH=1
  FAILS_WITH "FAILED  . [^\n]*Copies.HaveLanded" COMMAND ${needs_flush})

# Real nodes, by what the MPI as installed gives, and by each route. Open MPI 4 as Debian configures
# it makes no window over TCP, so for rma it needs a setting. TEST_PASSIVE has `auto` choose as it
# would on an RDMA network.
set(for_rma TRANSOM_ROUTE=auto TEST_PASSIVE=1)
if(transom_launcher_version MATCHES "\\(Open ?(RTE|MPI)\\) 4")
  list(APPEND for_rma OMPI_MCA_osc=sm,pt2pt)
  transom_add_mpi_test(hosts.rma.2+2 LABEL hosts RANKS 2,2 ENVIRONMENT ${for_rma} COMMAND "${suite}")
else()
  transom_add_mpi_test(hosts.rma.1+1 LABEL hosts RANKS 1,1 ENVIRONMENT ${for_rma} COMMAND "${suite}")
  transom_add_mpi_test(hosts.message.1+1 LABEL hosts RANKS 1,1 ENVIRONMENT TRANSOM_ROUTE=message
    COMMAND "${suite}")
endif()
set(across LABEL hosts ENVIRONMENT TRANSOM_ROUTE=auto)
transom_add_mpi_test(hosts.1+1 ${across} RANKS 1,1 COMMAND "${suite}")
transom_add_mpi_test(hosts.2+2 ${across} RANKS 2,2 COMMAND "${suite}")
transom_add_mpi_test(hosts.threads ${across} RANKS 1,1 COMMAND ${threaded} ${with_threads})
transom_add_mpi_test(hosts.serialized ${across} RANKS 1,1
  COMMAND "${suite}" --thread-level=serialized --gtest_filter=Threads.*:Engines.*)
transom_add_mpi_test(hosts.1+2+1 ${across} RANKS 1,2,1 COMMAND "${suite}" ${counting})
foreach(ranks IN ITEMS 5 6 3,2)
  string(REPLACE "," "+" name ${ranks})
  transom_add_mpi_test(hosts.plans.${name} ${across} RANKS ${ranks}
    COMMAND "${suite}" --gtest_filter=Layouts.*:HaloReductions.*:Redistributions.*)
endforeach()
transom_add_mpi_test(hosts.delayed LABEL hosts RANKS 2,1 ENVIRONMENT ${for_rma} TEST_DELAY=1
  COMMAND "${suite}" ${moving})
transom_add_endings(hosts hosts 2,1 TRANSOM_ROUTE=auto)
transom_add_mpi_test(hosts.finalize.2+2+2 ${across} RANKS 2,2,2
  COMMAND "$<TARGET_FILE:finalize_tests>" --gtest_filter=*SlowRank*)

# Open MPI's components for RDMA networks, which UCX runs over TCP here.
if(transom_launcher_version MATCHES "\\(Open ?(RTE|MPI)\\)")
  set(by_ucx LABEL hosts ENVIRONMENT TRANSOM_ROUTE=auto TEST_PASSIVE=1 OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any
    OMPI_MCA_pml_ucx_devices=any OMPI_MCA_osc=sm,ucx)
  # UCX fills pools of its own, of 30 MiB and more, which the test of memory would count.
  transom_add_mpi_test(hosts.ucx.1+1 ${by_ucx} RANKS 1,1
    COMMAND "${suite}" --gtest_filter=-Traffic.OfAMillion*)
  if(transom_launcher_version MATCHES "\\) 4") # Open MPI 5 spins, and crawls on too few cores
    transom_add_mpi_test(hosts.ucx.2+1 ${by_ucx} RANKS 2,1 COMMAND "${suite}" --gtest_filter=Atomics.*)
  endif()
  transom_add_mpi_test(hosts.ucx.threads ${by_ucx} RANKS 1,1
    COMMAND ${threaded} --gtest_filter=Atomics.*:Signals.*:Threads.*:Revocation.*)
  transom_add_mpi_test(shared.without_sm LABEL shared RANKS 2 ENVIRONMENT OMPI_MCA_osc=^sm
    FAILS_WITH "add sm to it, as in --mca osc sm,ucx" COMMAND "${suite}" --gtest_filter=Fences.*)
endif()

# Message counts and memory, at sizes where a wrong formula shows.
set(largest_job 4,4,4,4,4,4,4,4)
if(transom_launcher_version MATCHES HYDRA)
  set(largest_job 2,2,2) # MPICH spins while it makes windows, and 32 ranks on few cores crawl
endif()
foreach(ranks IN ITEMS 32 1,1,1,1,1 ${largest_job})
  string(REPLACE "," "+" name ${ranks})
  transom_add_mpi_test(scale.${name} LABEL scale RANKS ${ranks} COMMAND "${suite}" ${counting})
endforeach()
foreach(ranks IN ITEMS 2 ${largest_job})
  string(REPLACE "," "+" name ${ranks})
  transom_add_mpi_test(scale.footprint.${name} LABEL scale RANKS ${ranks}
    COMMAND "$<TARGET_FILE:footprint_tests>")
endforeach()

transom_add_mpi_test(small_shm LABEL shared RANKS 2 UNDER "${transom_support}/small-shm"
  COMMAND ${disabled} --gtest_filter=*SmallShm.*)

transom_add_mpi_test(harness.expectations LABEL harness
  COMMAND "${transom_support}/expect_test" "${transom_support}/expect")
set(harness LABEL harness RANKS 2 CONCURRENT)
transom_add_mpi_test(harness.fails ${harness} FAILS_WITH "rank 1.*planted.*FAILED"
  COMMAND ${disabled} --gtest_filter=Harness.*_Fails)
transom_add_mpi_test(harness.fails_fatally ${harness} FAILS_WITH "rank 1.*planted"
  COMMAND ${disabled} --gtest_filter=Harness.*_FailsFatally)
transom_add_mpi_test(harness.hangs ${harness} FAILS_WITH "Hangs is out of time"
  COMMAND ${disabled} --gtest_filter=Harness.*_Hangs --time-limit=1)

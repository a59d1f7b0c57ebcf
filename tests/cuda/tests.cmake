# The same objects link with the real runtime, and with the simulator. That defines the runtime's
# functions in the program, where they take the place of the real ones for the library too.
function(transom_add_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  transom_configure_test(${name})
  target_link_libraries(${name} PUBLIC transom::cuda GTest::gtest Hwloc::Hwloc Threads::Threads)
endfunction()

# Sets `out` to a CUDA source that is rewritten as C++; see sim/kernels.hpp.
function(transom_simulate_kernels out source)
  file(READ "${source}" text)
  string(REGEX REPLACE "([a-z_]+)<<<([^\n]*)>>>" "transom::sim::Launch(\\1, \\2)" text "${text}")
  set(${out} "${CMAKE_CURRENT_BINARY_DIR}/${out}.cpp")
  file(GENERATE OUTPUT "${${out}}" CONTENT "#include \"sim/kernels.hpp\"\n${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  set(${out} "${${out}}" PARENT_SCOPE)
endfunction()

transom_add_test_objects(simulator
  sim/control.cpp
  sim/device_api.cpp
  sim/fiber.cpp
  sim/graph_api.cpp
  sim/grid.cpp
  sim/library_kernels.cpp
  sim/machine.cpp
  sim/memory_api.cpp
  sim/shared.cpp
  sim/stream_api.cpp)
target_compile_options(simulator PRIVATE -O1)
transom_simulate_kernels(simulated_kernels "${CMAKE_CURRENT_LIST_DIR}/kernels.cu")
transom_add_test_objects(on_simulator sim/mpi_query.cpp sim/schedules.cpp "${simulated_kernels}")
target_compile_options(on_simulator PRIVATE -O1)
transom_compile_cuda(real_kernels cuda/kernels.cu STANDARD 17
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}" "${transom_build_include}")
add_library(on_gpu STATIC "${real_kernels}")
set_target_properties(on_gpu PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(on_gpu PUBLIC CUDA::cudart)

transom_add_test_objects(cuda_suite
  cuda/area/device_area_test.cpp
  cuda/memory/local_areas_test.cpp
  cuda/engine/device_channel_test.cpp
  cuda/engine/graph_test.cpp
  cuda/engine/stream_accumulate_test.cpp
  cuda/engine/stream_copy_test.cpp
  cuda/plan/stream_halo_test.cpp
  cuda/plan/stream_plan_test.cpp
  cuda/stream/stream_order_test.cpp)
target_compile_definitions(cuda_suite PRIVATE
  TWO_SOCKETS_XML="${CMAKE_CURRENT_SOURCE_DIR}/support/two_sockets.xml")
transom_add_test_objects(cuda_endings cuda/area/endings_test.cpp cuda/area/traps_test.cpp)

transom_add_test_program(cuda_tests)
target_link_libraries(cuda_tests PRIVATE cuda_suite on_gpu mpi_main spy)
transom_add_test_program(cuda_sim_tests
  cuda/transport/counts_test.cpp cuda/transport/refusals_test.cpp cuda/runtime/simulator_test.cpp)
target_link_libraries(cuda_sim_tests PRIVATE cuda_suite simulator on_simulator mpi_main spy)
set_target_properties(cuda_sim_tests PROPERTIES ENABLE_EXPORTS ON) # for sim/mpi_query.cpp
transom_add_test_program(cuda_ending_tests)
target_link_libraries(cuda_ending_tests PRIVATE cuda_endings on_gpu spy GTest::gtest_main)
transom_add_test_program(cuda_sim_ending_tests cuda/area/endings_on_simulator.cpp)
target_link_libraries(cuda_sim_ending_tests
  PRIVATE cuda_endings simulator on_simulator spy GTest::gtest_main)
set_target_properties(cuda_sim_ending_tests PROPERTIES ENABLE_EXPORTS ON)
transom_add_test_objects(with_cuda consumer/with_cuda.cpp) # so that it is checked like the rest
transom_add_test_program(needs_gpu cuda/runtime/needs_gpu.cpp)
target_link_libraries(needs_gpu PRIVATE CUDA::cudart)

# Like transom_launcher, for a job that is skipped without a GPU. MPICH needs no test hosts.
function(transom_gpu_launcher out ranks)
  transom_launcher(launcher ${ranks})
  if(ranks MATCHES "," AND transom_launcher_version MATCHES HYDRA)
    set(launcher "${transom_support}/cliques" "${MPIEXEC_EXECUTABLE}" ${ranks})
  endif()
  set(${out} "$<TARGET_FILE:needs_gpu>" ${launcher} PARENT_SCOPE)
endfunction()

# Adds a job twice: on the simulator, REPEAT times from SEED on, and on a GPU.
function(transom_add_cuda_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GATES" "RANKS;PROGRAM;FILTER;REPEAT;SEED" "ENVIRONMENT")
  set(flags "--gtest_filter=${arg_FILTER}" --gtest_also_run_disabled_tests)
  if(arg_GATES)
    list(APPEND flags --thread-level=multiple)
    list(APPEND arg_ENVIRONMENT TRANSOM_ORDERING=gates)
  endif()
  set(sharing)
  if(arg_PROGRAM STREQUAL ending_tests AND NOT name MATCHES "${prompt_endings}")
    set(sharing CONCURRENT)
  endif()
  transom_add_mpi_test(cuda-sim.${name} LABEL simulator RANKS ${arg_RANKS} ${sharing}
    ENVIRONMENT ${arg_ENVIRONMENT} TEST_SEED=${arg_SEED}
    COMMAND "$<TARGET_FILE:cuda_sim_${arg_PROGRAM}>" ${flags} --gtest_repeat=${arg_REPEAT})
  set(environment ${arg_ENVIRONMENT})
  if(arg_GATES AND arg_RANKS MATCHES "," AND NOT transom_launcher_version MATCHES HYDRA)
    # Test hosts would share GPUs unnoticed, so one node stages in their place.
    string(REPLACE "," "+" sum ${arg_RANKS})
    math(EXPR arg_RANKS "${sum}")
    list(APPEND environment TRANSOM_ROUTE=message)
  endif()
  set(label cuda)
  if(arg_FILTER MATCHES "Fault|Traps")
    set(label gpu-faults)
  endif()
  transom_gpu_launcher(launcher ${arg_RANKS})
  transom_add_mpi_test(cuda.${name} LABEL ${label} ${sharing} ENVIRONMENT ${environment}
    UNDER ${launcher} COMMAND "$<TARGET_FILE:cuda_${arg_PROGRAM}>" ${flags})
  set_tests_properties(cuda.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "gates were asked for, but")
endfunction()

# Six seeds in a row cover the three schedules, each with one queue and with many. On more ranks
# than cores that is for the tests of order, and the others get one seed.
set(seed 0)
foreach(ranks IN ITEMS 1 2 3 4 1,1 2,1 2,2)
  string(REPLACE "," "+" name ${ranks})
  foreach(ordering IN ITEMS EVENTS GATES)
    if(ordering STREQUAL GATES AND ranks MATCHES "^[134]$")
      continue() # within a node the two are the same
    endif()
    string(TOLOWER ${ordering}.${name} job)
    set(how ${ordering} RANKS ${ranks} PROGRAM tests SEED ${seed})
    if(ranks MATCHES "^(1|2|1,1)$")
      transom_add_cuda_test(${job} ${how} FILTER -*Simulator.*:Nccl.*:*DISABLED* REPEAT 6)
    else()
      transom_add_cuda_test(${job}.order ${how} FILTER StreamOrder.*-*DISABLED* REPEAT 6)
      if(NOT transom_launcher_version MATCHES HYDRA) # which spins in its collectives
        transom_add_cuda_test(${job} ${how} FILTER -*Simulator.*:Nccl.*:StreamOrder.*:*DISABLED* REPEAT 1)
      endif()
    endif()
    math(EXPR seed "${seed} + 7")
  endforeach()
endforeach()

foreach(job IN ITEMS "2;6" "3;2")
  list(POP_FRONT job ranks repeats)
  transom_add_cuda_test(words.${ranks} RANKS ${ranks} PROGRAM tests REPEAT ${repeats} SEED 0
    FILTER -*Simulator.*:Nccl.*:*DISABLED*:*AnyArea*:LocalAreas.* ENVIRONMENT TRANSOM_SIGNALLING=words)
  transom_add_cuda_test(replays.${ranks} RANKS ${ranks} PROGRAM tests REPEAT ${repeats} SEED 0
    FILTER *AThousandTimes)
endforeach()
transom_add_mpi_test(cuda-sim.words.8 LABEL simulator RANKS 8 ENVIRONMENT TRANSOM_SIGNALLING=words
  COMMAND "$<TARGET_FILE:cuda_sim_tests>" --gtest_filter=CudaCalls.OfAHaloA*)

transom_test_names(traps cuda/area/traps_test.cpp)
foreach(trap IN LISTS traps)
  transom_add_cuda_test(${trap} RANKS 3 PROGRAM ending_tests FILTER Traps.${trap} REPEAT 1 SEED ${seed})
  math(EXPR seed "${seed} + 1")
endforeach()

transom_test_names(cuda_endings cuda/area/endings_test.cpp)
list(POP_BACK cuda_endings without_gpu)
foreach(way IN ITEMS "node;RANKS;3" "hosts;RANKS;2,1" "gates;RANKS;1,1;GATES")
  list(POP_FRONT way name)
  transom_add_cuda_test(ping_pong.${name} ${way} PROGRAM tests FILTER *LongPingPong REPEAT 1 SEED 4)
  foreach(ending IN LISTS cuda_endings)
    if(ending MATCHES Gate AND NOT name STREQUAL gates)
      continue()
    endif()
    transom_add_cuda_test(${name}.${ending} ${way} PROGRAM ending_tests FILTER *.${ending} REPEAT 1
      SEED ${seed})
    math(EXPR seed "${seed} + 1")
  endforeach()
endforeach()
transom_add_cuda_test(staged_on_node RANKS 2 PROGRAM tests FILTER Stream*-*DISABLED* REPEAT 1 SEED 0
  ENVIRONMENT TRANSOM_ROUTE=message)
transom_gpu_launcher(launcher 2)
transom_add_mpi_test(cuda.cuda_aware_mpi LABEL cuda UNDER ${launcher}
  ENVIRONMENT TRANSOM_ROUTE=message TEST_CUDA_AWARE_MPI=1
  COMMAND "$<TARGET_FILE:cuda_tests>" --gtest_filter=Stream*)
set_tests_properties(cuda.cuda_aware_mpi PROPERTIES SKIP_REGULAR_EXPRESSION "cannot take device pointers")

transom_add_mpi_test(cuda-sim.planted_bugs LABEL simulator RANKS 2
  COMMAND "$<TARGET_FILE:cuda_sim_tests>" --gtest_filter=Simulator.*)
transom_add_mpi_test(cuda-sim.covers_the_library LABEL simulator
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:transom_cuda>"
    "-DPROGRAM=$<TARGET_FILE:cuda_sim_tests>" -P "${CMAKE_CURRENT_LIST_DIR}/runtime/covers.cmake")
transom_add_mpi_test(cuda.no_gpu LABEL cuda RANKS 2 ENVIRONMENT CUDA_VISIBLE_DEVICES=-1
  COMMAND "$<TARGET_FILE:cuda_ending_tests>" --gtest_filter=*.${without_gpu})

# An application compiles the public device code with its own flags, which may name no architecture.
add_test(NAME cuda.default_architecture COMMAND ${transom_nvcc} -std=c++17 -c -o default_architecture.o
  "-I${transom_build_include}" "${CMAKE_CURRENT_LIST_DIR}/runtime/includes_channel.cu")
set_tests_properties(cuda.default_architecture PROPERTIES ${transom_busy} LABELS simulator TIMEOUT 300)

# What scripts/gpu-check builds.
add_custom_target(gpu_tests DEPENDS cuda_tests cuda_ending_tests needs_gpu)
foreach(target IN ITEMS yield_when_idle transom_tool forces heat_on_gpu replay)
  if(TARGET ${target})
    add_dependencies(gpu_tests ${target})
  endif()
endforeach()

if(TRANSOM_BUILD_EXAMPLES)
  foreach(example IN ITEMS forces heat_on_gpu replay)
    transom_simulate_kernels(simulated_${example} "${PROJECT_SOURCE_DIR}/examples/${example}.cu")
    transom_add_test_program(${example}_on_simulator "${simulated_${example}}")
    target_link_libraries(${example}_on_simulator PRIVATE simulator)
    foreach(ranks IN ITEMS 1 2 3 4 2,1)
      string(REPLACE "," "+" name ${example}.${ranks})
      transom_add_mpi_test(cuda-sim.${name} LABEL simulator RANKS ${ranks}
        COMMAND "$<TARGET_FILE:${example}_on_simulator>")
      transom_gpu_launcher(launcher ${ranks})
      transom_add_mpi_test(cuda.${name} LABEL cuda UNDER ${launcher} COMMAND "$<TARGET_FILE:${example}>")
    endforeach()
  endforeach()

  find_path(TRANSOM_NVTX nvtx3/nvToolsExt.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(TRANSOM_NVTX)
    add_library(profiler MODULE cuda/runtime/profiler.cpp)
    transom_configure(profiler)
    target_include_directories(profiler SYSTEM PRIVATE "${TRANSOM_NVTX}")
    transom_add_mpi_test(cuda-sim.nvtx LABEL simulator RANKS 1
      ENVIRONMENT "NVTX_INJECTION64_PATH=$<TARGET_FILE:profiler>"
      PRINTS "range wait.range put.range notify" COMMAND "$<TARGET_FILE:forces_on_simulator>")
  endif()
endif()

if(TARGET transom_tool)
  transom_simulate_kernels(simulated_bench "${PROJECT_SOURCE_DIR}/src/tool/bench/device/kernels.cu")
  transom_add_test_program(transom_on_simulator "${simulated_bench}")
  target_link_libraries(transom_on_simulator PRIVATE transom_tool_objects simulator)
  foreach(ranks IN ITEMS 2 1,1)
    string(REPLACE "," "+" name bench.${ranks})
    transom_launcher(launcher ${ranks})
    transom_gpu_launcher(gpu_launcher ${ranks})
    list(JOIN launcher "$<SEMICOLON>" launch)
    list(JOIN gpu_launcher "$<SEMICOLON>" gpu_launch)
    set(script "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}"
      -DHAS_NCCL=${transom_has_nccl} -P "${CMAKE_CURRENT_SOURCE_DIR}/tool/device_bench_test.cmake")
    transom_add_mpi_test(cuda-sim.${name} LABEL simulator
      COMMAND "${CMAKE_COMMAND}" "-DTOOL=$<TARGET_FILE:transom_on_simulator>" "-DLAUNCH=${launch}" ${script})
    transom_add_mpi_test(cuda.${name} LABEL cuda UNDER "$<TARGET_FILE:needs_gpu>"
      COMMAND "${CMAKE_COMMAND}" "-DTOOL=$<TARGET_FILE:transom_tool>" "-DLAUNCH=${gpu_launch}" ${script})
    set_tests_properties(cuda-sim.${name} cuda.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")

    string(REPLACE bench doctor name ${name})
    set(verified "message +verified: [^\n]*device, pinned, managed.*Nothing failed")
    transom_add_mpi_test(cuda-sim.${name} LABEL simulator RANKS ${ranks} PRINTS "${verified}"
      COMMAND "$<TARGET_FILE:transom_on_simulator>" doctor)
    transom_add_mpi_test(cuda.${name} LABEL cuda UNDER ${gpu_launcher}
      PRINTS "${verified}" COMMAND "$<TARGET_FILE:transom_tool>" doctor)
  endforeach()
  if(transom_has_nccl)
    # Both ranks fail at once, and race each other to the abort.
    transom_add_mpi_test(nccl.aborts LABEL nccl RANKS 2 ENVIRONMENT TRANSOM_ROUTE=nccl
      COMMAND "$<TARGET_FILE:cuda_sim_tests>" --gtest_filter=*GaveOtherFields --gtest_repeat=200)
    transom_add_mpi_test(nccl.doctor LABEL nccl RANKS 2 ENVIRONMENT TRANSOM_ROUTE=nccl TRANSOM_ORDERING=gates
      FAILS_WITH "shared, as the ranks can map.*FAILURE: copies of device memory by nccl[^\n]*ordering by events"
      COMMAND "$<TARGET_FILE:transom_on_simulator>" doctor)
  endif()
endif()

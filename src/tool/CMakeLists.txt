find_package(CLI11 2 QUIET)
find_package(nlohmann_json 3.9 QUIET)
if(NOT CLI11_FOUND OR NOT nlohmann_json_FOUND)
  message(NOTICE "Transom: the transom command is left out, as it needs CLI11 2 and nlohmann-json "
    "3.9 (on Debian: libcli11-dev and nlohmann-json3-dev). The libraries are not affected.")
  return()
endif()

add_library(transom_report STATIC
  report/compare.cpp
  report/csv.cpp
  report/document.cpp
  report/files.cpp
  report/html.cpp
  report/load.cpp
  report/outputs.cpp
  report/summary.cpp
  report/svg.cpp
  report/tables.cpp
  report/terminal.cpp
  report/text.cpp
  report/verdict.cpp)
target_include_directories(transom_report PUBLIC "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(transom_report PUBLIC transom::core nlohmann_json::nlohmann_json)

add_library(transom_tool_untimed STATIC
  bench/driver/bench.cpp
  bench/driver/halo_options.cpp
  bench/driver/json.cpp
  bench/driver/local.cpp
  bench/driver/plan.cpp
  bench/driver/provenance.cpp
  bench/driver/recorder.cpp
  doctor/checks.cpp
  doctor/diagnosis.cpp
  doctor/doctor.cpp
  doctor/hosts.cpp
  doctor/print.cpp
  job/interruption.cpp
  job/job.cpp
  job/node_map.cpp
  job/terminal.cpp
  job/watchdog.cpp
  main.cpp)
target_link_libraries(transom_tool_untimed PUBLIC transom::mpi transom_report PRIVATE CLI11::CLI11 ${CMAKE_DL_LIBS})

# The code that is timed. The tests link it again, with the simulator. Objects precede archives on
# the link line, so the linker keeps this optimized copy of any inline function that both have.
add_library(transom_tool_objects OBJECT
  bench/harness/fixture.cpp
  bench/harness/payload.cpp
  bench/harness/rank_group.cpp
  bench/harness/sampling.cpp
  bench/harness/workload.cpp
  bench/local/copies.cpp
  bench/local/pool.cpp
  bench/patterns/all_reduce.cpp
  bench/patterns/allocate.cpp
  bench/patterns/atomics.cpp
  bench/patterns/bandwidth.cpp
  bench/patterns/busy.cpp
  bench/patterns/copy.cpp
  bench/patterns/face.cpp
  bench/patterns/fence.cpp
  bench/patterns/footprint.cpp
  bench/patterns/latency.cpp
  bench/patterns/mailbox.cpp
  bench/patterns/measure.cpp
  bench/patterns/permute.cpp
  bench/patterns/ping_pong.cpp
  bench/patterns/rate.cpp
  bench/patterns/table.cpp
  bench/steps/baselines.cpp
  bench/steps/halo.cpp
  bench/steps/halo_problem.cpp
  bench/steps/measure.cpp
  bench/steps/mesh.cpp
  bench/steps/mesh_problem.cpp
  bench/steps/pencils.cpp
  bench/steps/transpose.cpp
  bench/steps/updates.cpp)
target_include_directories(transom_tool_objects PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(transom_tool_objects PUBLIC transom::mpi INTERFACE transom_tool_untimed)

include("${PROJECT_SOURCE_DIR}/cmake/petsc.cmake")
if(TRANSOM_PETSC_LIBRARY)
  target_sources(transom_tool_objects PRIVATE bench/steps/petsc.cpp)
  set_source_files_properties(bench/steps/petsc.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_DEFINITIONS TRANSOM_PETSC_LIBRARY="${TRANSOM_PETSC_LIBRARY}")
  target_include_directories(transom_tool_objects SYSTEM PRIVATE ${TRANSOM_PETSC_INCLUDE_DIRS})
  target_link_libraries(transom_tool_objects PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(transom_tool_objects PRIVATE bench/steps/no_petsc.cpp)
endif()

# Only this depends on CUDA, so that adding CUDA to a build does not recompile the rest.
add_library(transom_tool_device OBJECT)
target_link_libraries(transom_tool_device PUBLIC transom::mpi PRIVATE transom_report)
target_link_libraries(transom_tool_objects INTERFACE transom_tool_device)
target_sources(transom_tool_objects INTERFACE $<TARGET_OBJECTS:transom_tool_device>)

# In a large unity file, GCC would otherwise stop inlining into the timed loops.
foreach(target IN ITEMS transom_tool_objects transom_tool_device)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=300>)
endforeach()

foreach(target IN ITEMS transom_report transom_tool_untimed transom_tool_objects transom_tool_device)
  transom_configure(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endforeach()
# Optimizing CLI11 and the JSON library takes minutes, and no benchmark would gain by it. Static
# libraries may get their inline functions from these archives, so those keep some optimization.
set(level $<IF:$<BOOL:${BUILD_SHARED_LIBS}>,-O0,-O1>)
foreach(target IN ITEMS transom_report transom_tool_untimed)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:${level}>)
endforeach()

add_executable(transom_tool)
target_link_libraries(transom_tool PRIVATE transom_tool_objects)
if(transom_has_cuda)
  target_sources(transom_tool_device PRIVATE
    bench/device/bandwidth.cpp
    bench/device/device_case.cpp
    bench/device/face.cpp
    bench/device/halo.cpp
    bench/device/ping_pong.cpp
    doctor/device.cpp)
  target_link_libraries(transom_tool_device PUBLIC transom::cuda)
  transom_compile_cuda(kernels bench/device/kernels.cu STANDARD 17
    INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/src")
  target_sources(transom_tool PRIVATE "${kernels}")
else()
  target_sources(transom_tool_device PRIVATE bench/device/no_device.cpp doctor/no_device.cpp)
endif()
file(RELATIVE_PATH transom_bin_to_lib
  "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(transom_tool PROPERTIES
  OUTPUT_NAME transom
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
  INSTALL_RPATH "$ORIGIN/${transom_bin_to_lib}"
  INSTALL_RPATH_USE_LINK_PATH ON)
if(TRANSOM_INSTALL)
  install(TARGETS transom_tool)
  install(FILES "${PROJECT_SOURCE_DIR}/docs/transom.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endif()

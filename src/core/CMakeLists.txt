transom_add_library(core
  area.cpp
  area_file.cpp
  books.cpp
  copy.cpp
  copy_plan.cpp
  file_layout.cpp
  files.cpp
  host_area.cpp
  kernels/dispatch.cpp
  kernels/portable.cpp
  launcher.cpp
  local/binding.cpp
  local/crew.cpp
  local/local_engine.cpp
  local/numa_area.cpp
  local/occupancy.cpp
  local/replicas.cpp
  local/topology.cpp
  pages.cpp
  pool_area.cpp
  quantities.cpp
  range_allocator.cpp
  request.cpp
  settings.cpp
  slabs.cpp
  text.cpp
  trace.cpp
  trace_file.cpp
  tracker.cpp
  view_checks.cpp)
target_link_libraries(transom_core PRIVATE Hwloc::Hwloc Threads::Threads ${CMAKE_DL_LIBS})

# Only these two files may use the wider instructions; dispatch.cpp asks the processor first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_sources(transom_core PRIVATE kernels/avx2.cpp kernels/avx512.cpp)
  set_source_files_properties(kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(kernels/avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()

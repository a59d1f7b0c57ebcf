transom_add_library(core
  util/buffer_refs.cpp
  util/completion_source.cpp
  util/files.cpp
  util/launcher.cpp
  util/quantities.cpp
  util/settings.cpp
  util/text.cpp
  util/trace.cpp
  util/trace_file.cpp
  copy/combine.cpp
  copy/copy.cpp
  copy/copy_plan.cpp
  copy/kernels/dispatch.cpp
  copy/kernels/portable.cpp
  copy/view_checks.cpp
  memory/allocation_table.cpp
  memory/area.cpp
  memory/area_file.cpp
  memory/file_layout.cpp
  memory/host_area.cpp
  memory/pages.cpp
  memory/pool_area.cpp
  memory/range_allocator.cpp
  memory/slabs.cpp
  numa/binding.cpp
  numa/copy_thread_pool.cpp
  numa/local_engine.cpp
  numa/numa_area.cpp
  numa/occupancy.cpp
  numa/replicas.cpp
  numa/topology.cpp)
target_link_libraries(transom_core PRIVATE Hwloc::Hwloc Threads::Threads ${CMAKE_DL_LIBS})

# Only these two files may use the wider instructions; dispatch.cpp asks the processor first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_sources(transom_core PRIVATE copy/kernels/avx2.cpp copy/kernels/avx512.cpp)
  set_source_files_properties(copy/kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(copy/kernels/avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()

transom_add_library(core
  area.cpp
  copy.cpp
  copy_plan.cpp
  kernels/dispatch.cpp
  kernels/portable.cpp
  range_allocator.cpp
  settings.cpp
  text.cpp
  view_checks.cpp)

# Only these two files may use the wider instructions; dispatch.cpp asks the processor first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_sources(transom_core PRIVATE kernels/avx2.cpp kernels/avx512.cpp)
  set_source_files_properties(kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(kernels/avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()

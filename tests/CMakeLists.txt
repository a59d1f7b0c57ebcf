find_package(GTest QUIET)
if(NOT GTest_FOUND)
  message(NOTICE "Transom: the tests are left out, as they need GoogleTest (on Debian: "
    "libgtest-dev). The libraries are not affected.")
  return()
endif()

# The tests that run at once mostly wait. One that computes takes the place of several.
set(transom_busy PROCESSORS 3)

function(transom_configure_test name)
  transom_configure(${name})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/src" .)
  target_link_libraries(${name} PRIVATE GTest::gtest)
  # Tests take far longer to optimize than to run.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
endfunction()

function(transom_add_test_program name)
  add_executable(${name} ${ARGN})
  transom_configure_test(${name})
endfunction()

# transom_test_names(<out> <source>...): the names of their TEST_Fs, in order.
function(transom_test_names out)
  set(names)
  foreach(source IN LISTS ARGN)
    file(STRINGS ${source} declarations REGEX "^TEST_F")
    list(APPEND names ${declarations})
  endforeach()
  list(TRANSFORM names REPLACE ".*, (.*)\\).*" "\\1")
  set(${out} ${names} PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()

add_test(NAME layers COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/layers/check" "${PROJECT_SOURCE_DIR}")
add_test(NAME layers.faults COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/layers/check_test")
set_tests_properties(layers layers.faults PROPERTIES LABELS compile TIMEOUT 60)

transom_add_test_program(core_tests
  core/memory/area_test.cpp
  core/copy/copy_plan_test.cpp
  core/copy/copy_test.cpp
  core/util/quantities_test.cpp
  core/memory/range_allocator_test.cpp
  core/util/request_test.cpp
  core/util/settings_test.cpp
  core/copy/tiling_test.cpp
  core/copy/view_test.cpp
  core/copy/wide_kernels.cpp)
target_link_libraries(core_tests PRIVATE transom::core GTest::gtest_main Threads::Threads)
set_source_files_properties(core/copy/wide_kernels.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
add_test(NAME core COMMAND core_tests)
set_tests_properties(core PROPERTIES ${transom_busy} LABELS core TIMEOUT 300)

find_path(TRANSOM_CUDA_MDSPAN cccl/cuda/std/mdspan PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(TRANSOM_CUDA_MDSPAN) # for where the standard library has none
  target_include_directories(core_tests SYSTEM PRIVATE "${TRANSOM_CUDA_MDSPAN}/cccl")
  target_compile_definitions(core_tests PRIVATE TEST_CUDA_MDSPAN)
endif()

add_library(heap_count OBJECT support/heap_count.cpp)
transom_configure_test(heap_count)
if(TRANSOM_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Only as the C driver does Clang leave out the sanitizer's operator new, which would clash.
  target_link_libraries(heap_count INTERFACE --driver-mode=gcc stdc++ m)
endif()

transom_add_test_program(local_tests
  core/memory/areas_test.cpp
  core/memory/file_area_test.cpp
  core/numa/local_engine_test.cpp
  core/numa/placement_test.cpp
  core/memory/pool_test.cpp)
target_link_libraries(local_tests
  PRIVATE heap_count transom::core GTest::gtest_main Hwloc::Hwloc Threads::Threads)
add_test(NAME local COMMAND local_tests)
set_tests_properties(local PROPERTIES ${transom_busy} LABELS core TIMEOUT 300
  ENVIRONMENT "ASAN_OPTIONS=allocator_may_return_null=1;TSAN_OPTIONS=allocator_may_return_null=1")
if(TRANSOM_BUILD_EXAMPLES)
  add_test(NAME example.tiles COMMAND tiles)
  set_tests_properties(example.tiles PROPERTIES LABELS examples TIMEOUT 300)
endif()

if(TRANSOM_INSTALL)
  add_test(NAME package.version COMMAND "${CMAKE_COMMAND}" "-DVERSION=${PROJECT_VERSION}"
    "-DFILE=${PROJECT_BINARY_DIR}/package/transom-config-version.cmake"
    "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/package_version"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/consumer/version_test.cmake")
  set_tests_properties(package.version PROPERTIES LABELS core TIMEOUT 300)
endif()

if(TRANSOM_WITH_MPI)
  include(support/mpi_tests.cmake)
  include(mpi/tests.cmake)
  find_package(OpenMP QUIET COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    transom_add_test_program(openmp_tests core/numa/openmp_test.cpp)
    target_link_libraries(openmp_tests PRIVATE mpi_main spy Hwloc::Hwloc OpenMP::OpenMP_CXX)
    transom_add_mpi_test(openmp LABEL shared RANKS 1
      ENVIRONMENT OMP_PROC_BIND=true OMPI_MCA_hwloc_base_binding_policy=none
        PRTE_MCA_hwloc_default_binding_policy=none
      COMMAND "$<TARGET_FILE:openmp_tests>" --thread-level=multiple)
  endif()
  include(compile/tests.cmake)
  if(BUILD_SHARED_LIBS)
    add_test(NAME exports
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/layers/exports" "$<TARGET_FILE:transom_mpi>")
    set_tests_properties(exports PROPERTIES LABELS compile TIMEOUT 60)
  endif()
  if(transom_has_cuda)
    include(cuda/tests.cmake)
  endif()
  if(transom_has_nccl)
    include(cuda/transport/nccl/tests.cmake)
  endif()
  include(tool/tests.cmake)
  foreach(suite IN ITEMS mpi/engine/check random faults fuzz manual)
    include(${suite}/tests.cmake)
  endforeach()
  include(c/tests.cmake)
  if(transom_has_fortran)
    include(fortran/tests.cmake)
  endif()
  if(TRANSOM_WITH_PYTHON)
    include(python/tests.cmake)
  endif()
  if(TRANSOM_WITH_GASNET)
    include(mpi/transport/gasnet/tests.cmake)
  endif()
endif()

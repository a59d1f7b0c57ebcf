transom_compile_cuda(kernels kernel/strided_copy.cu STANDARD 17
  INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/src")

transom_add_library(cuda
  "${kernels}"
  copier.cpp
  device_scope.cpp
  device_state.cpp
  device_window_area.cpp
  driver.cpp
  halo_buffers.cpp
  handover.cpp
  kernel/launch.cpp
  local/device_pool_area.cpp
  local/plain_areas.cpp
  locator.cpp
  nearest_device.cpp
  options.cpp
  queue.cpp
  residence.cpp
  runtime.cpp
  shared_slabs.cpp
  staging/belt.cpp
  staging/courier.cpp
  staging/depot.cpp
  staging/inbound_lane.cpp
  staging/mail.cpp
  staging/notes.cpp
  staging/outbound_lane.cpp
  staging/pipe.cpp
  staging/proxy.cpp
  stream_channel.cpp
  stream_engine.cpp
  stream_engine_state.cpp
  stream_halo.cpp
  stream_route.cpp
  timeline.cpp
  works.cpp)
target_link_libraries(transom_cuda
  PUBLIC transom::mpi CUDA::cudart
  PRIVATE Hwloc::Hwloc Threads::Threads ${CMAKE_DL_LIBS})

if(transom_has_nccl)
  target_sources(transom_cuda PRIVATE nccl/convoy.cpp nccl/ferry.cpp nccl/library.cpp)
  target_include_directories(transom_cuda SYSTEM PRIVATE "${TRANSOM_NCCL_INCLUDE_DIR}")
  target_compile_definitions(transom_cuda PRIVATE
    TRANSOM_HAS_NCCL TRANSOM_NCCL_LIBRARY="${TRANSOM_NCCL_LIBRARY}")
endif()

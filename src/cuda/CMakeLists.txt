transom_compile_cuda(kernels stream/kernel/kernels.cu STANDARD 17
  INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/src" "${transom_build_include}")

transom_add_library(cuda
  "${kernels}"
  runtime/capture.cpp
  runtime/device_scope.cpp
  runtime/driver.cpp
  runtime/memory_type.cpp
  runtime/nearest_device.cpp
  runtime/runtime.cpp
  stream/copy_enqueuer.cpp
  stream/event_ring.cpp
  stream/kernel/launch.cpp
  stream/spin_monitor.cpp
  stream/stream_context.cpp
  memory/device_pool_area.cpp
  memory/ipc_allocator.cpp
  memory/ipc_pairs.cpp
  memory/plain_areas.cpp
  transport/channel.cpp
  transport/device_context.cpp
  transport/factory.cpp
  transport/ipc_event_signals.cpp
  transport/staging/chunk_queue.cpp
  transport/staging/control_channel.cpp
  transport/staging/origin_endpoint.cpp
  transport/staging/pipeline.cpp
  transport/staging/proxy.cpp
  transport/staging/staging_engine.cpp
  transport/staging/staging_pool.cpp
  transport/staging/target_endpoint.cpp
  transport/words/fences.cpp
  transport/words/rounds.cpp
  area/device_area_impl.cpp
  area/device_window_area.cpp
  area/expose.cpp
  area/options.cpp
  engine/stream_engine.cpp
  engine/stream_engine_impl.cpp
  plan/cell_mover.cpp
  plan/cell_tables.cpp
  plan/device_buffers.cpp
  plan/factory.cpp
  plan/message_plan.cpp
  plan/signalled_plan.cpp
  plan/stream_plan.cpp)
set_target_properties(transom_cuda PROPERTIES TRANSOM_KERNELS "${kernels}")
target_link_libraries(transom_cuda
  PUBLIC transom::mpi CUDA::cudart
  PRIVATE Hwloc::Hwloc Threads::Threads ${CMAKE_DL_LIBS})

if(transom_has_nccl)
  target_sources(transom_cuda PRIVATE
    transport/nccl/channel.cpp transport/nccl/library.cpp transport/nccl/transport.cpp)
  target_include_directories(transom_cuda SYSTEM PRIVATE "${TRANSOM_NCCL_INCLUDE_DIR}")
  target_compile_definitions(transom_cuda PRIVATE
    TRANSOM_HAS_NCCL TRANSOM_NCCL_LIBRARY="${TRANSOM_NCCL_LIBRARY}")
endif()

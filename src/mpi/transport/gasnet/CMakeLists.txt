set(sources am_handler.cpp inflight_batch.cpp segment.cpp transport.cpp)

if(TRANSOM_WITH_GASNET)
  target_sources(transom_mpi PRIVATE conduit.cpp ${sources})
  target_compile_definitions(transom_mpi PRIVATE TRANSOM_HAS_GASNET)
  target_link_libraries(transom_mpi PRIVATE ${transom_gasnet_libraries})
  set_source_files_properties(conduit.cpp TARGET_DIRECTORY transom_mpi PROPERTIES
    COMPILE_OPTIONS "${transom_gasnet_options}" SKIP_UNITY_BUILD_INCLUSION ON)
elseif(transom_is_top_level AND BUILD_TESTING)
  # All that needs no header of GASNet's is compiled anyway, so that it is checked like the rest.
  add_library(gasnet_route OBJECT ${sources})
  transom_configure(gasnet_route)
  target_include_directories(gasnet_route PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(gasnet_route PRIVATE transom::mpi)
endif()

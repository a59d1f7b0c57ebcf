set(library "$<TARGET_OBJECTS:transom_core>" "$<TARGET_OBJECTS:transom_mpi>")
if(transom_has_cuda)
  list(APPEND library "$<TARGET_OBJECTS:transom_cuda>")
endif()
add_custom_command(OUTPUT wrapped.o
  COMMAND "${CMAKE_CURRENT_LIST_DIR}/wrap" "${CMAKE_CXX_COMPILER}" "${CMAKE_NM}" wrapped.o ${library}
  DEPENDS faults/wrap faults/injector.hpp ${library}
  COMMAND_EXPAND_LISTS VERBATIM)

# It takes objects, as linking their targets would bring the libraries a second time.
transom_add_test_program(tour faults/host_tour.cpp faults/injector.cpp faults/main.cpp wrapped.o
  "$<TARGET_OBJECTS:spy>")
add_dependencies(tour transom_mpi)
target_compile_options(tour PRIVATE -O1) # it runs hundreds of times
target_include_directories(tour PRIVATE "${transom_build_include}" "${transom_generated_include}")
target_link_libraries(tour PRIVATE
  ${transom_gasnet_libraries} MPI::MPI_CXX Hwloc::Hwloc Threads::Threads ${CMAKE_DL_LIBS})
if(transom_has_cuda)
  get_target_property(kernels transom_cuda TRANSOM_KERNELS)
  set_source_files_properties("${kernels}" PROPERTIES GENERATED ON)
  target_sources(tour PRIVATE faults/device_tour.cpp sim/mpi_query.cpp "${kernels}"
    "$<TARGET_OBJECTS:simulator>")
  add_dependencies(tour transom_cuda)
  target_compile_definitions(tour PRIVATE TEST_WITH_SIMULATOR)
  target_link_libraries(tour PRIVATE CUDA::cudart)
  set_target_properties(tour PROPERTIES ENABLE_EXPORTS ON)
endif()

transom_launcher(on_one_node 2)
transom_launcher(on_two_hosts 1,1)
set(sweep "${CMAKE_CURRENT_BINARY_DIR}/faults" "$<TARGET_FILE:tour>" ${on_one_node} -- ${on_two_hosts})
transom_add_mpi_test(faults LABEL faults COMMAND "${CMAKE_CURRENT_LIST_DIR}/sweep" ${sweep})
set_tests_properties(faults PROPERTIES TIMEOUT 2400)
transom_add_mpi_test(long.faults LABEL long LONG
  COMMAND "${CMAKE_CURRENT_LIST_DIR}/sweep" --each-phase ${sweep})

transom_add_test_program(dies faults/dies.cpp)
target_link_libraries(dies PRIVATE transom::mpi)
transom_add_mpi_test(faults.killed LABEL faults UNDER "${transom_support}/small-shm"
  COMMAND "${CMAKE_CURRENT_LIST_DIR}/killed" "$<TARGET_FILE:dies>" ${on_one_node})

transom_add_test_program(times_out faults/times_out.cpp)
target_link_libraries(times_out PRIVATE transom::mpi)
transom_add_mpi_test(faults.unanswered_request LABEL faults RANKS 2
  COMMAND "$<TARGET_FILE:times_out>" unanswered
  FAILS_WITH "still waiting: [^\n]*rank 0 has waited 2 s for rank 1.*ending the job")
transom_add_mpi_test(faults.half_made_request LABEL faults RANKS 2
  COMMAND "$<TARGET_FILE:times_out>" half-made
  FAILS_WITH "refused: [^\n]*rank 0 has waited 2 s for rank 1.*ending the job")

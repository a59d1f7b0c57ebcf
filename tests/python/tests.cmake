set(python_environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python")

# The simulator replaces CUDA's runtime by being loaded first, which needs shared libraries.
if(transom_has_cuda AND BUILD_SHARED_LIBS)
  set_target_properties(simulator PROPERTIES POSITION_INDEPENDENT_CODE ON)
  add_library(python_simulator MODULE python/simulator.cpp)
  transom_configure_test(python_simulator)
  target_link_libraries(python_simulator PRIVATE simulator)
  list(APPEND python_environment "TEST_SIMULATOR=$<TARGET_FILE:python_simulator>")
endif()

foreach(group IN ITEMS suite routes endings examples)
  transom_add_mpi_test(python.${group} LABEL python ENVIRONMENT ${python_environment}
    COMMAND "${CMAKE_CURRENT_LIST_DIR}/run" "${MPIEXEC_EXECUTABLE}" "${Python_EXECUTABLE}" ${group})
endforeach()

# The Python package. `pip install` makes a wheel of it, and any other build leaves it in `python/`.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
set(Python_EXECUTABLE "${Python_EXECUTABLE}" PARENT_SCOPE) # for the tests
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

nanobind_add_module(transom_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN transom
  call.cpp
  view.cpp
  subscript.cpp
  area.cpp
  memory.cpp
  pending_requests.cpp
  engine.cpp
  plan.cpp
  mailbox.cpp
  module.cpp)
transom_configure(transom_python)
target_include_directories(transom_python PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(transom_python PRIVATE transom::c)
target_include_directories(transom_python SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

set(package "${PROJECT_BINARY_DIR}/python/transom")
set_target_properties(transom_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}")
file(WRITE "${package}/mpi_family.txt" "${transom_mpi_family}")
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/transom" transom/*.py*)
foreach(source IN LISTS sources)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/transom/${source}" "${package}/${source}" SYMBOLIC)
endforeach()

if(SKBUILD)
  # A wheel names no MPI library, and takes its symbols from the one that mpi4py has loaded. It
  # holds the CUDA runtime, so that it can be imported where there is none.
  set_property(TARGET MPI::MPI_CXX PROPERTY INTERFACE_LINK_LIBRARIES "")
  set_property(TARGET MPI::MPI_CXX PROPERTY INTERFACE_LINK_OPTIONS "")
  if(transom_has_cuda)
    set_property(TARGET CUDA::cudart PROPERTY IMPORTED_LOCATION "${CUDA_cudart_static_LIBRARY}")
    target_link_libraries(transom_python PRIVATE rt)
  endif()
  target_link_options(transom_python PRIVATE LINKER:--exclude-libs,ALL)
  install(TARGETS transom_python DESTINATION transom)
  install(FILES "${package}/mpi_family.txt" DESTINATION transom)
endif()

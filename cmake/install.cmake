# The headers, the manual, and the package that find_package(transom) reads.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ "${transom_generated_include}/transom/"
  DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/transom")
install(FILES LICENSE README.md CHANGELOG.md CONTRIBUTING.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES scripts/transom.sbatch DESTINATION "${CMAKE_INSTALL_DOCDIR}/scripts")
install(DIRECTORY docs examples DESTINATION "${CMAKE_INSTALL_DOCDIR}"
  FILES_MATCHING REGEX "\\.(md|svg|c|cpp|cu|f90|py)$" PATTERN __pycache__ EXCLUDE)

# scripts/bench builds only the command before it installs, and these libraries are installed too.
foreach(library IN ITEMS transom_c transom_fortran)
  if(TARGET transom_tool AND TARGET ${library})
    add_dependencies(transom_tool ${library})
  endif()
endforeach()

# For package managers. Unlike pip's, this Python package uses the libraries that are installed here.
set(TRANSOM_INSTALL_PYTHONDIR "" CACHE STRING "Where to install the Python package, if anywhere")
if(TARGET transom_python AND TRANSOM_INSTALL_PYTHONDIR)
  cmake_path(ABSOLUTE_PATH TRANSOM_INSTALL_PYTHONDIR BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}"
    OUTPUT_VARIABLE transom_python_dir)
  file(RELATIVE_PATH transom_python_to_lib
    "${transom_python_dir}/transom" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(transom_python PROPERTIES
    INSTALL_RPATH "$ORIGIN/${transom_python_to_lib}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS transom_python DESTINATION "${TRANSOM_INSTALL_PYTHONDIR}/transom")
  install(DIRECTORY src/python/transom DESTINATION "${TRANSOM_INSTALL_PYTHONDIR}"
    PATTERN __pycache__ EXCLUDE)
  install(FILES "${PROJECT_BINARY_DIR}/python/transom/mpi_family.txt"
    DESTINATION "${TRANSOM_INSTALL_PYTHONDIR}/transom")
endif()

if(TRANSOM_WITH_MPI)
  transom_resolve_mpi_wrapper(transom_mpi_compiler "${MPI_CXX_COMPILER}")
endif()

set(transom_is_static TRUE)
if(BUILD_SHARED_LIBS)
  set(transom_is_static FALSE)
endif()
set(transom_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/transom")
configure_package_config_file(cmake/transom-config.cmake.in package/transom-config.cmake
  INSTALL_DESTINATION "${transom_package_dir}" PATH_VARS CMAKE_INSTALL_DATADIR
  NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/transom-config-version.cmake
  COMPATIBILITY SameMajorVersion) # the source stays compatible, though the soname changes
install(FILES cmake/FindHwloc.cmake cmake/mpi-family.cmake
              "${PROJECT_BINARY_DIR}/package/transom-config.cmake"
              "${PROJECT_BINARY_DIR}/package/transom-config-version.cmake"
  DESTINATION "${transom_package_dir}")

include(cmake/pkg-config.cmake)
if(transom_is_top_level)
  include(cmake/packages.cmake)
endif()

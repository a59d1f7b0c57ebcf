# What `cpack` makes: an archive and, on Debian and its kin, a .deb. Both are for one MPI.

string(TOLOWER "${transom_mpi_family}" transom_flavour)
string(REPLACE " " "" transom_flavour "${transom_flavour}")
if(NOT TRANSOM_WITH_MPI)
  set(transom_flavour core)
endif()

set(CPACK_GENERATOR TGZ)
find_program(TRANSOM_SHLIBDEPS dpkg-shlibdeps)
if(TRANSOM_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME
  "transom-${PROJECT_VERSION}-${transom_flavour}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The Transom developers")
set(CPACK_PACKAGE_DESCRIPTION "The libraries, their headers, and the transom command.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|[.]git)/" "^${PROJECT_BINARY_DIR}/")

set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(transom_mpi_compiler MATCHES "^/usr/bin/mpi[a-z+]*\\.(openmpi|mpich)$") # Debian's own
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "lib${CMAKE_MATCH_1}-dev")
endif()
include(CPack)

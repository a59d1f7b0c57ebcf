# What `cpack` makes: an archive and, on Debian and its kin, a .deb. Both are for one MPI.

string(TOLOWER "${transom_mpi_family}" transom_flavour)
string(REPLACE " " "" transom_flavour "${transom_flavour}")
if(NOT TRANSOM_WITH_MPI)
  set(transom_flavour core)
endif()

set(CPACK_GENERATOR TGZ)
find_program(TRANSOM_SHLIBDEPS dpkg-shlibdeps)
find_program(TRANSOM_FILE file)
if(TRANSOM_SHLIBDEPS AND TRANSOM_FILE)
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

set(CPACK_DEBIAN_PACKAGE_NAME transom-${transom_flavour})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# All flavours install the same paths, so each takes the place of any other that provides this name,
# and of release 0.1.0, which was called so.
set(CPACK_DEBIAN_PACKAGE_PROVIDES "transom (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_PACKAGE_CONFLICTS transom)
set(CPACK_DEBIAN_PACKAGE_REPLACES transom)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(transom_depends "")
if(transom_mpi_compiler MATCHES "^/usr/bin/mpi[a-z+]*\\.(openmpi|mpich)$") # Debian's own
  list(APPEND transom_depends "lib${CMAKE_MATCH_1}-dev")
endif()
# dpkg-shlibdeps silently passes over a runtime that no package describes. NVIDIA's package and
# Debian's hold the same library, whose soname does not change when a minor release adds functions.
if(transom_has_cuda)
  set(transom_major ${CUDAToolkit_VERSION_MAJOR})
  set(transom_minor ${CUDAToolkit_VERSION_MINOR})
  list(APPEND transom_depends "cuda-cudart-${transom_major}-${transom_minor} | \
libcudart${transom_major} (>= ${transom_major}.${transom_minor})")
endif()
list(JOIN transom_depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
if(transom_has_nccl) # which is loaded only for its route
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libnccl2)
endif()
include(CPack)

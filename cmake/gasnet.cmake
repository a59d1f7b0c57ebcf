# Finds GASNet-EX by its pkg-config file, and sets transom_gasnet_options and _libraries.

find_package(PkgConfig REQUIRED)
set(transom_gasnet_module gasnet-${TRANSOM_GASNET_CONDUIT}-par)
pkg_check_modules(TRANSOM_GASNET QUIET ${transom_gasnet_module}>=2021.3.0)
if(NOT TRANSOM_GASNET_FOUND)
  message(FATAL_ERROR "TRANSOM_WITH_GASNET is on, but pkg-config finds no ${transom_gasnet_module} "
    "of 2021.3 or later. Add GASNet's prefix to CMAKE_PREFIX_PATH, or name another of its conduits "
    "in TRANSOM_GASNET_CONDUIT")
endif()

# Its other flags are for its own C compiler, and would turn warnings off.
set(transom_gasnet_options ${TRANSOM_GASNET_CFLAGS_OTHER})
list(FILTER transom_gasnet_options INCLUDE REGEX "^-[DU]")
foreach(directory IN LISTS TRANSOM_GASNET_INCLUDE_DIRS)
  list(APPEND transom_gasnet_options "-isystem${directory}")
endforeach()
set(transom_gasnet_libraries ${TRANSOM_GASNET_LINK_LIBRARIES})
list(FILTER transom_gasnet_libraries EXCLUDE REGEX "(^|/lib)(gcc|m|pthread)(\\.[a-z]+)?$")

# What goes wrong here would otherwise show only at the last link, or as a crash.
file(WRITE "${PROJECT_BINARY_DIR}/gasnet_check/check.cpp" [[
#include <gasnetex.h>
int start() { return gex_Client_Init(nullptr, nullptr, nullptr, "", nullptr, nullptr, 0); }
int main() { return start(); }
]])
set(transom_gasnet_link "")
if(BUILD_SHARED_LIBS)
  set(transom_gasnet_link -shared LINKER:--no-undefined)
endif()
try_compile(TRANSOM_GASNET_LINKS "${PROJECT_BINARY_DIR}/gasnet_check"
  "${PROJECT_BINARY_DIR}/gasnet_check/check.cpp" COMPILE_DEFINITIONS -fPIC ${transom_gasnet_options}
  LINK_OPTIONS ${transom_gasnet_link}
  LINK_LIBRARIES ${transom_gasnet_libraries} MPI::MPI_CXX Threads::Threads
  OUTPUT_VARIABLE transom_gasnet_log)
if(NOT TRANSOM_GASNET_LINKS)
  message(FATAL_ERROR "${transom_gasnet_log}\nTransom cannot link ${transom_gasnet_module}. It "
    "must be built for the same MPI and, for a shared Transom, with -fPIC")
endif()

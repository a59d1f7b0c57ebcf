transom_add_fortran_library("${transom_fortran_header}")
add_library(transom::fortran ALIAS transom_fortran)
transom_configure_fortran(transom_fortran)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(transom_fortran_shim PRIVATE
    -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wformat=2
    -fno-semantic-interposition $<$<BOOL:${TRANSOM_WARNINGS_AS_ERRORS}>:-Werror>)
endif()
if(TRANSOM_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL CMAKE_CXX_COMPILER_ID)
  target_compile_options(transom_fortran_shim PRIVATE
    -fsanitize=${TRANSOM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
endif()

set(modules "${CMAKE_INSTALL_INCLUDEDIR}/transom/fortran")
target_include_directories(transom_fortran INTERFACE "$<INSTALL_INTERFACE:${modules}>")
target_link_options(transom_fortran PRIVATE "$<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions>")
set_target_properties(transom_fortran PROPERTIES
  EXPORT_NAME fortran
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH "$ORIGIN"
  INSTALL_RPATH_USE_LINK_PATH ON)

if(TRANSOM_INSTALL)
  install(TARGETS transom_fortran EXPORT transom-fortran)
  install(EXPORT transom-fortran NAMESPACE transom::
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/transom")
  install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/modules/" DESTINATION "${modules}"
    FILES_MATCHING PATTERN "*.mod")

  # Module files differ by compiler, so the source is installed too.
  set(sources "${CMAKE_INSTALL_DATADIR}/transom/fortran")
  install(DIRECTORY ./ DESTINATION "${sources}"
    PATTERN CMakeLists.txt EXCLUDE PATTERN from_source.cmake EXCLUDE)
  install(FILES from_source.cmake DESTINATION "${sources}" RENAME CMakeLists.txt)
endif()

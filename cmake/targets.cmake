# What all of Transom's own targets have in common.

# Clang would link a sanitizer into the program. MPI's threads then seem to start there, and pass
# for the application's, so that no deadlock is certain. Clang 14's shared ThreadSanitizer crashes,
# and its shared AddressSanitizer refuses to start behind the libstdc++ that libFuzzer links first.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang"
   AND TRANSOM_SANITIZE MATCHES address AND NOT TRANSOM_SANITIZE MATCHES fuzzer)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" --print-runtime-dir
    OUTPUT_VARIABLE transom_runtime_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(transom_shared_sanitizer -shared-libsan "LINKER:-rpath,${transom_runtime_dir}")
endif()

# Compiles a target with the project's warnings and sanitizers. None of it reaches users' targets,
# except that a sanitized library needs its runtime at their link.
function(transom_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF VISIBILITY_INLINES_HIDDEN ON)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast
      -Wnon-virtual-dtor -Woverloaded-virtual -Wformat=2 -Wimplicit-fallthrough
      $<$<BOOL:${TRANSOM_WARNINGS_AS_ERRORS}>:-Werror>)
  endif()
  if(TRANSOM_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${TRANSOM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1
      $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
    target_link_options(${target} PUBLIC -fsanitize=${TRANSOM_SANITIZE} ${transom_shared_sanitizer})
  endif()
endfunction()

# Adds a program in strict C99 that links only transom::c.
function(transom_add_c_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE transom::c)
  set_target_properties(${target} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -pedantic-errors -Wconversion -Wsign-conversion -Wshadow -Wstrict-prototypes
      -Wformat=2 $<$<BOOL:${TRANSOM_WARNINGS_AS_ERRORS}>:-Werror>)
  endif()
  if(TRANSOM_SANITIZE) # whose runtime is that of the C++ compiler
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endfunction()

# What a C or Fortran program links, besides MPI and Transom, if Transom is static: other libraries,
# and then the runtime of C++.
function(transom_static_needs out_libraries out_runtime)
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX "^((std)?c\\+\\+.*|m)$")
  list(REMOVE_DUPLICATES runtime)
  list(TRANSFORM runtime PREPEND -l)
  set(needs ${transom_gasnet_libraries} "${Hwloc_LIBRARY}" -pthread -ldl)
  if(transom_has_cuda)
    list(PREPEND needs "${CUDA_cudart_LIBRARY}")
  endif()
  set(${out_libraries} ${needs} PARENT_SCOPE)
  set(${out_runtime} ${runtime} PARENT_SCOPE)
endfunction()

# Adds the library transom::<name>.
function(transom_add_library name)
  set(target transom_${name})
  add_library(${target} ${ARGN})
  add_library(transom::${name} ALIAS ${target})
  transom_configure(${target})
  target_include_directories(${target}
    PUBLIC "$<BUILD_INTERFACE:${transom_build_include}>"
           "$<BUILD_INTERFACE:${transom_generated_include}>"
           "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
    PRIVATE "${PROJECT_SOURCE_DIR}/src")
  # Calls within the library need no indirection.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU,Clang>:-fno-semantic-interposition>)
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  target_link_options(${target} PRIVATE
    "$<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions,--version-script=${exports}>")
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    LINK_DEPENDS "${exports}"
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH "$ORIGIN"
    INSTALL_RPATH_USE_LINK_PATH ON)
  if(TRANSOM_INSTALL)
    install(TARGETS ${target} EXPORT transom-${name})
    install(EXPORT transom-${name} NAMESPACE transom::
      DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/transom")
  endif()
endfunction()

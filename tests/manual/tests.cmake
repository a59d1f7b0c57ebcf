# Compiles every C++ block of the manual. One that is no whole program becomes the body of a
# function, among the names that context.hpp declares.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(code "#include \"manual/context.hpp\"\n")
set(blocks 0)
foreach(page IN LISTS pages)
  file(READ "${page}" rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(block "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR blocks "${blocks} + 1")
    if(block MATCHES "cuda|stream_engine|gpu\\." AND NOT transom_has_cuda)
      continue()
    endif()
    if(NOT block MATCHES "int main")
      string(REGEX MATCHALL "#include <[^\n]*\n" includes "${block}")
      string(REGEX REPLACE "#include <[^\n]*\n" "" block "${block}")
      string(REGEX REPLACE "<<<([^\n]*)>>>" "(\\1)" block "${block}")
      string(CONCAT block ${includes} "namespace manual {\nvoid block_${blocks}() {\n${block}}\n}\n")
    endif()
    string(APPEND code "// ${page}\n${block}")
  endwhile()
endforeach()
if(blocks EQUAL 0)
  message(FATAL_ERROR "No code was found in the manual")
endif()
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/manual.txt" "${code}")
configure_file("${CMAKE_CURRENT_BINARY_DIR}/manual.txt" manual.cpp COPYONLY) # only if it has changed

# Its statements show what can be written, and drop their results.
add_library(manual OBJECT "${CMAKE_CURRENT_BINARY_DIR}/manual.cpp")
set_target_properties(manual PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
target_compile_options(manual PRIVATE -O0 -Wno-unused-result)
target_include_directories(manual PRIVATE .)
target_link_libraries(manual PRIVATE transom::mpi $<TARGET_NAME_IF_EXISTS:transom::cuda>)
target_compile_definitions(manual PRIVATE $<$<BOOL:${transom_has_cuda}>:TEST_WITH_CUDA>)

if(TARGET transom_tool)
  transom_add_mpi_test(man_page LABEL tool COMMAND "${CMAKE_COMMAND}"
    "-DTOOL=$<TARGET_FILE:transom_tool>" "-DPAGE=${PROJECT_SOURCE_DIR}/docs/transom.1"
    "-DSETTINGS=${PROJECT_SOURCE_DIR}/src/core/util/settings.hpp" -P "${CMAKE_CURRENT_LIST_DIR}/man_page.cmake")
endif()

# The file compiles as it is, and each of its misuses then has to stop it.
add_library(misuse OBJECT compile/misuse.cpp)
transom_configure(misuse)
target_link_libraries(misuse PRIVATE transom::mpi)

file(READ compile/misuse.cpp text)
string(REGEX MATCHALL "pick<[0-9]+" cases "${text}")
list(TRANSFORM cases REPLACE "pick<" "")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compile/misuse.cpp)

set(includes "$<TARGET_PROPERTY:misuse,INCLUDE_DIRECTORIES>")
set(definitions "$<TARGET_PROPERTY:misuse,COMPILE_DEFINITIONS>")
foreach(case IN LISTS cases)
  set(command "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only "-I$<JOIN:${includes},$<SEMICOLON>-I>"
    "-DMISUSE=${case}$<$<BOOL:${definitions}>:$<SEMICOLON>-D>$<JOIN:${definitions},$<SEMICOLON>-D>"
    "${CMAKE_CURRENT_LIST_DIR}/misuse.cpp")
  set(expected "misuse.cpp:[0-9:]+ error: [^\n]*(no match|deleted|ambiguous)")
  if(text MATCHES "pick<${case}>[^\n]*// ([^\n]+)")
    set(expected "^[^\n]*error: static.assert[^\n]*${CMAKE_MATCH_1}[^\n]*$")
    list(PREPEND command "${CMAKE_CURRENT_LIST_DIR}/errors-of")
  endif()
  add_test(NAME misuse.${case} COMMAND_EXPAND_LISTS COMMAND "${transom_support}/expect" failure
    "${expected}" ${command})
  set_tests_properties(misuse.${case} PROPERTIES ${transom_busy} LABELS compile TIMEOUT 120
    ENVIRONMENT LC_ALL=C)
endforeach()

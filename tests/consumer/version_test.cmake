# The package must accept a request for its own version, or an earlier one of the same major one.
# Takes VERSION, FILE (the package's version file) and WORK.
include("${CMAKE_CURRENT_LIST_DIR}/../support/script.cmake")

file(COPY "${FILE}" DESTINATION "${WORK}")
file(WRITE "${WORK}/transom-config.cmake" "")
file(WRITE "${WORK}/CMakeLists.txt" [[
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES NONE)
find_package(transom ${WANTED} REQUIRED PATHS "${PROJECT_SOURCE_DIR}" NO_DEFAULT_PATH)
]])
set(ask "${CMAKE_COMMAND}" -S "${WORK}" -B "${WORK}/build")

string(REGEX MATCHALL "[0-9]+" parts "${VERSION}")
list(POP_FRONT parts major minor patch)
foreach(wanted IN ITEMS "" ${major}.1 ${major}.${minor} ${VERSION})
  expect(success "Configuring done" ${ask} -DWANTED=${wanted})
endforeach()

foreach(part IN ITEMS major minor patch)
  math(EXPR next_${part} "${${part}} + 1")
endforeach()
foreach(wanted IN ITEMS ${major}.${minor}.${next_patch} ${major}.${next_minor} ${next_major}.${minor})
  expect(failure "considered but not accepted" ${ask} -DWANTED=${wanted})
endforeach()

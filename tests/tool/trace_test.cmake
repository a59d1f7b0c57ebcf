# Traces three examples. Takes LAUNCH (for two ranks), PROGRAM, UPDATES, PARTICLES and WORK.
cmake_minimum_required(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/../support/script.cmake")

set(file "${WORK}/a Trace.json")
foreach(run IN ITEMS first second) # which replaces the first
  expect(success "rank 0 got 1" ${LAUNCH} env "TRANSOM_TRACE=${file}" "${PROGRAM}")
endforeach()

file(READ "${file}" json)
string(JSON count LENGTH "${json}" traceEvents)
math(EXPR last "${count} - 1")
foreach(index RANGE 1 ${last})
  string(JSON event GET "${json}" traceEvents ${index})
  string(JSON process GET "${event}" pid)
  string(JSON name GET "${event}" name)
  list(APPEND names_${process} ${name})
  if(name STREQUAL put)
    math(EXPR peer "2 - ${process}")
    expect_json(${peer} GET "${event}" args peer)
    expect_json(8192 GET "${event}" args bytes)
    expect_json(NUMBER TYPE "${event}" dur)
  endif()
endforeach()
if(NOT names_1 STREQUAL "process_name;allocate;put;fence" OR NOT names_2 STREQUAL names_1)
  message(FATAL_ERROR "The ranks' events are ${names_1} and ${names_2}")
endif()

function(expect_events program)
  expect(success "rank 0: right" ${LAUNCH} env "TRANSOM_TRACE=${file}" "${program}")
  file(READ "${file}" json)
  foreach(event IN LISTS ARGN)
    if(NOT json MATCHES "${event}")
      message(FATAL_ERROR "The trace of ${program} has no ${event}:\n${json}")
    endif()
  endforeach()
endfunction()

# A transfer on a distributed array is one event, with one inside it for each rank.
expect_events("${UPDATES}" "\"accumulate\"[^\n]*160000" "\"accumulate\"[^\n]*\"peer\": ?1[^\n]*table")
expect_events("${PARTICLES}" "\"exchange\"" "\"handle\"[^\n]*\"peer\"" "\"all_reduce\"")

execute_process(COMMAND ${LAUNCH} env "TRANSOM_TRACE=${WORK}/absent/trace.json" "${PROGRAM}"
  OUTPUT_VARIABLE text ERROR_VARIABLE text)
if(NOT text MATCHES "TRANSOM_TRACE names [^\n]*absent[^\n]*No such file")
  message(FATAL_ERROR "A trace that cannot be written gave:\n${text}")
endif()

file(WRITE "${file}" "{\"format\": \"transom-bench\"}")
execute_process(COMMAND ${LAUNCH} env "TRANSOM_TRACE=${file}" "${PROGRAM}"
  OUTPUT_VARIABLE text ERROR_VARIABLE text)
file(READ "${file}" json)
expect_json(transom-bench GET "${json}" format)
if(NOT text MATCHES "TRANSOM_TRACE names [^\n]*something other than a trace")
  message(FATAL_ERROR "A trace over another file gave:\n${text}")
endif()

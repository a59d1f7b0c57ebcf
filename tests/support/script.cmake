# For tests that are scripts. Each gets an empty folder, WORK.
cmake_policy(VERSION 3.20)

# Runs a command, which must print `expected` exactly once. `outcome` is success, failure, or the
# exit code.
function(expect outcome expected)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE code OUTPUT_VARIABLE text ERROR_VARIABLE text)
  string(REPLACE ";" "," unsplit "${text}") # a semicolon would make two matches of one
  string(REGEX MATCHALL "${expected}" found "${unsplit}")
  list(LENGTH found count)
  set(got failure)
  if(code EQUAL 0)
    set(got success)
  endif()
  if(NOT (outcome STREQUAL got OR outcome STREQUAL code) OR NOT count EQUAL 1)
    message(FATAL_ERROR "${ARGN}: expected ${outcome} and one \"${expected}\", not ${code}:\n${text}")
  endif()
endfunction()

function(expect_json expected verb json)
  string(JSON found ${verb} "${json}" ${ARGN})
  if(NOT found STREQUAL expected)
    message(FATAL_ERROR "The JSON has ${found} where ${expected} belongs:\n${json}")
  endif()
endfunction()

file(REMOVE_RECURSE "${WORK}")
file(MAKE_DIRECTORY "${WORK}")

# Runs the device benchmark, which checks its own transfers. Takes LAUNCH, TOOL and WORK.
cmake_minimum_required(VERSION 3.20)

file(MAKE_DIRECTORY "${WORK}")
execute_process(
  COMMAND ${LAUNCH} "${TOOL}" bench --memory device --max-size 1m --rounds 1
    --json "${WORK}/device.json"
  RESULT_VARIABLE code OUTPUT_VARIABLE text ERROR_VARIABLE text)
if(code EQUAL 77)
  message(STATUS "${text}")
  return()
elseif(NOT code EQUAL 0)
  message(FATAL_ERROR "The benchmark failed with ${code}:\n${text}")
endif()

file(READ "${WORK}/device.json" json)
string(JSON device GET "${json}" device name)
string(FIND "${text}" "${device}" named_at)
string(JSON cases LENGTH "${json}" cases)
if(named_at EQUAL -1 OR NOT cases EQUAL 6)
  message(FATAL_ERROR "Expected 6 cases on ${device}:\n${text}")
endif()
foreach(contender IN ITEMS Isend/Irecv persistent)
  string(JSON figure GET "${json}" steps 1 contenders ${contender} median)
endforeach()
string(JSON route GET "${json}" route)
string(JSON figure GET "${json}" steps 1 contenders ${route} median)
foreach(cell IN ITEMS "0;transom" "0;two_sided" "3;floor" "5;transom" "5;two_sided")
  string(JSON figure GET "${json}" cases ${cell} median)
  if(NOT figure GREATER 0)
    message(FATAL_ERROR "No figure for ${cell}:\n${json}")
  endif()
endforeach()

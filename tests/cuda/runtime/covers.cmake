# Fails if LIBRARY calls a function of the CUDA runtime that PROGRAM, with the simulator, lacks.
execute_process(COMMAND "${NM}" --undefined-only "${LIBRARY}" OUTPUT_VARIABLE used)
execute_process(COMMAND "${NM}" --defined-only "${PROGRAM}" OUTPUT_VARIABLE defined)
string(REGEX MATCHALL " cuda[A-Za-z0-9_]+" used "${used}")
list(FILTER used EXCLUDE REGEX "cudaGetError") # the real ones need no driver
if(NOT used)
  message(FATAL_ERROR "found no CUDA call in ${LIBRARY}")
endif()
foreach(function IN LISTS used)
  if(NOT defined MATCHES "${function}\n")
    message(SEND_ERROR "the simulator lacks${function}")
  endif()
endforeach()

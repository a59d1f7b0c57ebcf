# Runs COMMAND, which must fail, and print something that matches EXPECTED.
execute_process(COMMAND ${COMMAND} RESULT_VARIABLE code OUTPUT_VARIABLE text ERROR_VARIABLE text)
if(code EQUAL 0 OR NOT text MATCHES "${EXPECTED}")
  message(FATAL_ERROR "Expected a failure that says \"${EXPECTED}\", but got code ${code}:\n${text}")
endif()

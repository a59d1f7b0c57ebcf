# Open MPI will not run as root, or with more ranks than cores, unless told to. And it takes two
# seconds to end a job that has failed.
set(transom_test_environment
  OMPI_ALLOW_RUN_AS_ROOT=1
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_odls_base_sigkill_timeout=0
  OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
# Some tests capture stderr, where a sanitizer's report would be lost with the process.
set(transom_reports log_path=stdout)
if(TRANSOM_SANITIZE MATCHES address)
  # The MPIs leak by themselves. The tests count windows and communicators instead.
  list(APPEND transom_test_environment
    "ASAN_OPTIONS=${transom_reports} detect_leaks=0 verify_asan_link_order=0"
    UBSAN_OPTIONS=${transom_reports})
elseif(TRANSOM_SANITIZE MATCHES thread)
  # A report needs the stack of the earlier access, which a short history forgets.
  list(APPEND transom_test_environment
    "TSAN_OPTIONS=${transom_reports} halt_on_error=1 history_size=7 \
suppressions=${CMAKE_CURRENT_LIST_DIR}/tsan.supp")
endif()

execute_process(COMMAND "${MPIEXEC_EXECUTABLE}" --version
  OUTPUT_VARIABLE transom_launcher_version ERROR_QUIET)
set(transom_support "${CMAKE_CURRENT_LIST_DIR}")

if(transom_launcher_version MATCHES HYDRA)
  # The launcher loads it too, so it must not be built with a sanitizer.
  add_library(yield_when_idle MODULE support/yield_when_idle.cpp)
  target_link_libraries(yield_when_idle PRIVATE ${CMAKE_DL_LIBS})
  list(APPEND transom_test_environment "LD_PRELOAD=$<TARGET_FILE:yield_when_idle>")
endif()

# Sets `out` to the command that starts a program on `ranks`: a count, or counts by host as in 2,1.
function(transom_launcher out ranks)
  if(ranks MATCHES ",")
    set(${out} "${transom_support}/hosts" "${MPIEXEC_EXECUTABLE}" ${ranks} PARENT_SCOPE)
  else()
    set(${out} "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
      PARENT_SCOPE)
  endif()
endfunction()

# transom_add_mpi_test(<name> LABEL <label> [RANKS <ranks>] [UNDER <wrapper>...] [LONG] [CONCURRENT]
#                      [PRINTS <regex> | FAILS_WITH <regex>] [ENVIRONMENT <NAME=value>...]
#                      COMMAND <program> <argument>...)
# PRINTS also requires success. A LONG test runs only under `ctest -C long`.
#
# A job has the machine to itself, so that its ranks really race, and because each message takes a
# time slice on a busy core. CONCURRENT is for one that sends few, and mostly starts, waits and ends.
function(transom_add_mpi_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LONG;CONCURRENT" "LABEL;RANKS;PRINTS;FAILS_WITH"
    "UNDER;ENVIRONMENT;COMMAND")
  set(launcher)
  if(arg_RANKS)
    transom_launcher(launcher ${arg_RANKS})
  endif()
  set(command ${arg_UNDER} ${launcher} ${arg_COMMAND})
  set(serial ON)
  if(arg_CONCURRENT)
    set(serial OFF)
    list(PREPEND command "${transom_support}/concurrent")
  endif()
  if(arg_PRINTS)
    list(PREPEND command "${transom_support}/expect" success "${arg_PRINTS}")
  elseif(arg_FAILS_WITH)
    list(PREPEND command "${transom_support}/expect" failure "${arg_FAILS_WITH}")
  endif()
  set(seconds 300)
  if(arg_LONG)
    add_test(NAME ${name} CONFIGURATIONS long COMMAND ${command})
    set(seconds 7200)
  else()
    add_test(NAME ${name} COMMAND ${command})
  endif()
  set_tests_properties(${name} PROPERTIES
    LABELS ${arg_LABEL}
    ENVIRONMENT "${transom_test_environment};${arg_ENVIRONMENT}"
    RUN_SERIAL ${serial}
    SKIP_RETURN_CODE 77
    TIMEOUT ${seconds})
endfunction()

# Runs of the benchmark that hang, are stopped, are disturbed, or have settings that slow them.
# Takes LAUNCH (for two ranks), TOOL, STUCK_MPI and WORK.
cmake_minimum_required(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/../support/script.cmake")

set(file "${WORK}/run.json")
set(stuck ${LAUNCH} env "LD_PRELOAD=${STUCK_MPI}")
# The first of these cases ends, and the second gets stuck.
set(bench "${TOOL}" bench -p mesh-build-range,updates -s 4k --rounds 1 --skip PETSc,one-sided)

function(expect_partial name reason)
  file(READ "${WORK}/${name}" json)
  expect_json(1 GET "${json}" partial finished)
  expect_json(NUMBER TYPE "${json}" steps 0 contenders shared median)
  expect(success "PARTIAL: the run finished 1 of 2 cases, as ${reason}" "${TOOL}" report "${WORK}/${name}")
endfunction()

expect(3 "PARTIAL: [^!]*sample[ \n]+of[ \n]+neighbourhood" ${stuck} ${bench} --time-limit 4 --json "${file}")
expect_partial(run.json "updates")
file(READ "${file}" json)
expect_json(STRING TYPE "${json}" hang)

# Partial results replace no file, not even earlier partial ones.
file(WRITE "${file}" "kept")
expect(failure "Partial results go to [^\n]*run.partial.json.*PARTIAL: "
  ${stuck} TEST_SIGNAL=2 ${bench} --json "${file}" --html "${WORK}/run.html")
expect(failure "Measuring 2 cases" ${stuck} TEST_SIGNAL=9 ${bench} --json "${file}")
expect_partial(run.partial.json "it was interrupted by SIGINT")
expect_partial(run.partial-2.json "it was killed")
file(READ "${file}" json)
file(READ "${WORK}/run.html" page)
if(NOT json STREQUAL "kept" OR NOT page MATCHES "PARTIAL: [^<]*SIGINT")
  message(FATAL_ERROR "Runs that were cut short have written:\n${json}\n${page}")
endif()

# What hangs can be left out.
expect(success "left out by --skip\n" ${stuck} ${bench} --skip two-sided --tables)
expect(success "No one-sided MPI was measured" ${stuck} TEST_NO_WINDOW=1 "${TOOL}"
  bench -p ping-pong,updates -s 8 --rounds 1 --time-limit 20 --skip one-sided,neighbourhood)

# The disturbance of any rank counts.
expect(success "Of 2 comparisons, 2 are too noisy to tell.\n! In 2 cases" ${stuck} TEST_PREEMPTED=1 "${TOOL}"
  bench -p ping-pong,updates -s 8 --rounds 3 --skip rma,message,one-sided,neighbourhood,persistent)

set(ping_pong "${TOOL}" bench -p ping-pong -s 8 --rounds 1 --skip rma,message,one-sided --json "${file}")
expect(success "! TRANSOM_CHECK is set.*Settings: +TRANSOM_CHECK=1\n.* UCX_LOG_LEVEL=error\n"
  ${LAUNCH} env TRANSOM_CHECK=1 UCX_LOG_LEVEL=error ${ping_pong})
file(READ "${file}" json)
expect_json(error GET "${json}" settings UCX_LOG_LEVEL)
expect(success "! TRANSOM_CHECK is set" "${TOOL}" report "${file}")
expect(failure "named twice" ${LAUNCH} env "TRANSOM_TRACE=${file}" ${ping_pong})

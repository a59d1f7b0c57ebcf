# Takes LAUNCH (for two ranks), TOOL, FAULTY_MPI and WORK.
cmake_minimum_required(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/../support/script.cmake")
set(doctor "${TOOL}" doctor)

execute_process(COMMAND ${LAUNCH} ${doctor} --thread-level Funneled --json OUTPUT_VARIABLE json
  COMMAND_ERROR_IS_FATAL ANY)
expect_json(ON GET "${json}" healthy)
expect_json(funneled GET "${json}" thread_level)
expect_json(2 LENGTH "${json}" hosts 0 ranks)
expect_json(NUMBER TYPE "${json}" hosts 0 numa_nodes 0 bytes)
expect_json(shared GET "${json}" on_node route)
expect_json(NULL TYPE "${json}" between_nodes)
expect_json(ON GET "${json}" busy_target put_completes)

foreach(route IN ITEMS shared rma message)
  string(APPEND verified " +${route} +verified: allocated, heap, exposed[^\n]*\n")
endforeach()
expect(success "${verified}" ${LAUNCH} ${doctor} --json "${WORK}/a report.json")
file(READ "${WORK}/a report.json" json)
expect_json(transom-doctor GET "${json}" format)
expect(failure "cannot write" ${LAUNCH} ${doctor} --json "${WORK}/absent/report.json")

expect(success "waits until its target.*\n  Set TRANSOM_PROGRESS_THREAD=on" ${LAUNCH} env TRANSOM_ROUTE=message ${doctor})
expect(success "multiple.*TRANSOM_ROUTE asks for it.*rank 1 completes" ${LAUNCH}
  env TRANSOM_ROUTE=message TRANSOM_PROGRESS_THREAD=on ${doctor})
expect(success "transom: TRANSOM_RUOTE is no setting" ${LAUNCH} env TRANSOM_RUOTE=rma ${doctor})
expect(success "Nothing failed" ${LAUNCH} env TRANSOM_TIMEOUT=300ms ${doctor})
expect(success "Warning: there is one rank" ${doctor})
foreach(setting IN ITEMS CHECK KERNELS ORDERING PROGRESS_THREAD ROUTE TIMEOUT)
  expect(failure "FAILURE: [^\n]*TRANSOM_${setting} is \"maybe\".\n  Set it to" ${LAUNCH}
    env TRANSOM_${setting}=maybe ${doctor})
endforeach()

set(faulty ${LAUNCH} env "LD_PRELOAD=${FAULTY_MPI}" ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0)
expect(failure "FAILURE: copies of allocated memory by rma [^\n]*wrong word[^\n]*\n  Set TRANSOM_ROUTE=message"
  ${faulty} ${doctor})
# The first put is to exposed memory where the MPI has no progress hook, as that then takes a window.
expect(failure "FAILURE: copying (allocated memory by rma|exposed memory by shared) was stuck"
  ${faulty} TEST_HANG=1 ${doctor} --time-limit 3)
expect(failure "the first message between ranks was stuck" ${faulty} TEST_DEAF=1 ${doctor} --time-limit 1)

set(by_rma "FAILURE: copies of allocated memory by rma failed: [^\n]*")
expect(failure "${by_rma}bit_xor on uint64 is wrong: 0xff0 into 0xff00 left 0xff00, not 0xf0f0[.]\n"
  ${faulty} TEST_WRONG=bit_xor:uint64 ${doctor})
expect(failure "${by_rma}max on double is wrong: 2.25 into 1.5 left 1.5, not 2.25[.]\n"
  ${faulty} TEST_WRONG=max:double TEST_FROM=33 ${doctor})
expect(failure "${by_rma}fetch_add on int32 is wrong: 4080 into 65280 left 65280, not 69360, also wrong: compare_exchange on int64[.]\n"
  ${faulty} TEST_WRONG=add:int32,swap:int64 ${doctor})

# With all of them wrong, each is named. Signals need the sum of one uint64, so that stays right.
# Unsigned min and max may be made of swaps, which would never end on wrong fetched values.
set(wrong compare_exchange:int32,compare_exchange:int64,swap:uint32,swap:uint64)
set(names)
foreach(type IN ITEMS int32 uint32 int64 uint64 float double)
  set(operations sum min max)
  if(type MATCHES "int")
    list(APPEND operations bit_and bit_or bit_xor fetch_add)
    list(APPEND names "compare_exchange[a-z_/]* on ${type}")
  endif()
  foreach(operation IN LISTS operations)
    string(APPEND wrong ",${operation}:${type}")
    list(APPEND names "${operation}[a-z_/]* on ${type}")
  endforeach()
endforeach()
execute_process(COMMAND ${faulty} TEST_WRONG=${wrong} TEST_FROM=2 ${doctor} OUTPUT_VARIABLE text
  ERROR_VARIABLE text)
string(REGEX MATCH "${by_rma}" line "${text}")
foreach(name IN LISTS names)
  if(NOT line MATCHES "${name}")
    message(FATAL_ERROR "The doctor does not name ${name}:\n${text}")
  endif()
endforeach()

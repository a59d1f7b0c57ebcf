# PETSc is a rival where it can be loaded, and nothing else depends on it.
# Takes LAUNCH (for two ranks), TOOL, LOST_PETSC and WORK.
cmake_minimum_required(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/../support/script.cmake")

execute_process(COMMAND ldd "${TOOL}" OUTPUT_VARIABLE linked COMMAND_ERROR_IS_FATAL ANY)
if(linked MATCHES libpetsc)
  message(FATAL_ERROR "The command cannot start without PETSc:\n${linked}")
endif()

set(file "${WORK}/meshes.json")
set(bench "${TOOL}" bench -p mesh,mesh-reduce,mesh-build,mesh-build-range -s 4k --rounds 1
  --skip rma,message,one-sided --json "${file}")
expect(success "Of 4 comparisons" ${LAUNCH} ${bench})
file(READ "${file}" json)
foreach(step RANGE 3)
  expect_json(NUMBER TYPE "${json}" steps ${step} contenders PETSc median)
endforeach()

expect(success "Of 2 comparisons" ${LAUNCH} env "LD_PRELOAD=${LOST_PETSC}" ${bench})
file(READ "${file}" json)
foreach(step RANGE 3)
  string(JSON reason GET "${json}" steps ${step} contenders PETSc skipped)
  if(NOT reason MATCHES "^on rank 1: cannot load PETSc on host .*libpetsc")
    message(FATAL_ERROR "PETSc was skipped for the wrong reason: ${reason}")
  endif()
endforeach()

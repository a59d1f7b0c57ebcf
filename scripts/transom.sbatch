#!/usr/bin/env bash
#SBATCH --job-name=transom
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --time=20
#SBATCH --signal=TERM@30
#SBATCH --output=transom-%j.out
#
# Runs `transom doctor` on two nodes and, unless it fails, `transom bench`:
#   sbatch [Slurm's options] transom.sbatch [the benchmark's arguments]
# It writes transom-JOB.out, transom-JOB-doctor.json, transom-JOB.json and transom-JOB.html. The job
# inherits your environment, so load your MPI's module first. The environment may also set:
#   TRANSOM   the command, if it is not on the PATH
#   LAUNCHER  mpiexec or srun, with any options, as in "srun --mpi=pmix". The default is mpiexec, or
#             srun if there is none
# Slurm sends SIGTERM shortly before the time limit, so that the benchmark keeps its finished cases.
set -euo pipefail

stop() { printf 'transom: %s\n' "$1" >&2 && exit "$2"; }

[[ -n ${SLURM_JOB_ID:-} ]] || stop "this is a Slurm job script. Submit it with: sbatch $0" 2
transom=$(command -v "${TRANSOM:-transom}") ||
  stop "${TRANSOM:-transom} was not found. Set TRANSOM to the path of the command" 2

read -ra launcher <<<"${LAUNCHER:-$(command -v mpiexec || echo srun)}"
case ${launcher[0]##*/} in
  srun) binding=(--cpu-bind=cores) ;;
  *) binding=(--bind-to core) ;;
esac
[[ ${launcher[*]} != *-bind* ]] || binding=() # LAUNCHER has its own
run=("${launcher[@]}" "${binding[@]}" -n "$SLURM_NTASKS" "$transom")

name=transom-$SLURM_JOB_ID
"${run[@]}" doctor --json "$name-doctor.json" ||
  stop "the doctor failed, so the benchmark was not run" $?
"${run[@]}" bench --json "$name.json" --html "$name.html" "$@"

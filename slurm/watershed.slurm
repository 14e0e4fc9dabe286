#!/bin/bash
#SBATCH --job-name=watershed
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=8
#SBATCH --time=24:00:00
#SBATCH --open-mode=append
#
# Runs a watershed job on every task of the allocation:
#
#   sbatch [--nodes=N --ntasks-per-node=N --time=T ...] THIS_FILE [JOB.toml] [flags]
#
# WATERSHED names the binary. WATERSHED_LAUNCHER, such as "srun --mpi=pmix_v4" or
# "mpirun", replaces the launcher that is chosen below.
set -euo pipefail

watershed=${WATERSHED:-watershed}
[[ ${1:--} != -* ]] || set -- job.toml "$@"

say() { echo "watershed.slurm: $*" >&2; }
refuse() { say "$@"; exit 2; }

# Each use_ function sets the launcher, or fails if that one is not to be had.
use_srun() {
	local modes
	modes=$(srun --mpi=list 2>&1) || return
	grep -qE "(^|[[:space:]])$1\$" <<<"$modes" || return
	launcher=(srun "--mpi=$1" --kill-on-bad-exit=1)
}

# use_mpirun PATTERN NAME... takes the first whose version matches.
use_mpirun() {
	local name
	for name in "${@:2}"; do
		if [[ $("$name" --version 2>&1) =~ $1 ]]; then
			launcher=("$name")
			[[ -z ${SLURM_NTASKS:-} ]] || launcher+=(-np "$SLURM_NTASKS")
			# Or all the threads of a rank would share one core.
			[[ ${SLURM_CPUS_PER_TASK:-1} == 1 ]] || launcher+=(--bind-to none)
			return 0
		fi
	done
	return 1
}

use_open_mpirun() { use_mpirun 'Open ?(MPI|RTE)' mpirun mpirun.openmpi; }

uneven() { [[ ${SLURM_TASKS_PER_NODE:-} == *,* ]] || ((${SLURM_NTASKS:-0} % ${SLURM_JOB_NUM_NODES:-1})); }

choose_launcher() {
	case $1 in
	"Open MPI"*)
		# Slurm's PMIx can crash at the start when nodes have unequal numbers of tasks.
		if uneven && use_open_mpirun; then return; fi
		use_srun pmix || use_open_mpirun
		;;
	*CRAY*) use_srun cray_shasta || use_srun pmi2 ;;
	Intel*) use_mpirun Intel mpirun ;;
	*) use_srun pmi2 || use_mpirun HYDRA mpirun mpirun.mpich mpiexec.hydra ;;
	esac
}

[[ ${SLURM_JOB_ID:-} ]] || refuse "submit this script with sbatch"
command -v "$watershed" >/dev/null ||
	refuse "cannot find $watershed on $HOSTNAME: put it on PATH, or name it in WATERSHED, in a folder that the nodes can see"
version=$("$watershed" version) ||
	refuse "$watershed does not start on $HOSTNAME: before sbatch, load the MPI module that it was built with"
mpi=$(sed -n 's/^mpi: //p' <<<"$version")

if [[ $mpi == none ]]; then
	say "$watershed was built without MPI, so it runs as one process on one node"
	exec "$watershed" run "$@"
elif [[ ${WATERSHED_LAUNCHER:-} ]]; then
	read -ra launcher <<<"$WATERSHED_LAUNCHER"
elif ! choose_launcher "$mpi"; then
	refuse "srun has no --mpi mode for $mpi, and its mpirun is not on PATH: load its module before sbatch, or set WATERSHED_LAUNCHER"
fi

# srun does not always inherit these two from sbatch.
export SLURM_EXPORT_ENV=ALL
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

say "job $SLURM_JOB_ID on ${SLURM_JOB_NODELIST:-$HOSTNAME}, MPI: $mpi, launcher: ${launcher[*]}"
exec "${launcher[@]}" "$watershed" run "$@"

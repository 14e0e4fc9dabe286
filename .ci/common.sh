# shellcheck shell=bash
# Sourced by the scripts beside it, which run from the top of the repository.
set -euo pipefail

say() { echo "==> $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
step() { say "$*"; "$@"; }

# skip_debug_info spares the compiler what only a debugger needs. Stacks and profiles keep their names.
skip_debug_info() { export GOFLAGS="-gcflags=all=-dwarf=false -ldflags=-w ${GOFLAGS:-}"; }

# compile_quickly CMD... is for a first build. Each compiler gets one thread and collects
# less, and does not optimise the libraries that only set a job up.
compile_quickly() {
	local library flags
	flags="-p=$(nproc) ${GOFLAGS:-}"
	for library in net/http crypto/tls crypto/x509 encoding/xml html text go google.golang.org mvdan.cc \
		github.com/{BurntSushi,jcmturner,spf13,colinmarc/hdfs/v2/internal/protocol}; do
		flags+=" '-gcflags=$library/...=-N -l -dwarf=false'"
	done
	GOFLAGS=$flags GOMAXPROCS=1 GOGC=800 GOMEMLIMIT=500MiB "$@"
}

# Debian's openmpi-bin alone has an mpicc, but no header.
have_mpi() { "${MPICC:-mpicc}" -E -x c - <<<'#include <mpi.h>' &>/dev/null; }

# mpi_of PROGRAM prints the MPI of a watershed, or nothing if there is no such file.
mpi_of() {
	local said
	[[ -e $1 ]] || return 0
	said=$("$1" version 2>/dev/null) || said=$'\nmpi: one that does not load here'
	[[ $said != *$'\nbuild: '* ]] || said=$'\nmpi: whichever fits the launcher'
	echo "${said##*$'\nmpi: '}"
}

# tell_of_swap PROGRAM EARLIER speaks up if the program's MPI is not the earlier one.
tell_of_swap() {
	local now
	now=$(mpi_of "$1")
	[[ $2 && $2 != "$now" ]] || return 0
	say "WARNING: the MPI of $1 has changed. It was: $2. It is now: $now."
	say "To go back, run make again with the earlier MPI's module loaded, or with its MPICC."
}

# as_root CMD... asks for a password only where somebody can type one.
as_root() {
	if ((EUID == 0)); then
		"$@"
	elif [[ -t 0 ]]; then
		sudo "$@"
	else
		sudo -n "$@"
	fi
}

# sources PATTERN lists the project's files of that name.
sources() {
	find . \( -name .git -o -name .venv -o -path ./.cache -o -path ./dist -o -path ./out -o -path ./vendor \) -prune -o -type f -name "$1" -print | sort
}

# each_module CMD... runs CMD in the main Go module and in every nested one.
each_module() {
	local file
	while read -r -u 3 file; do
		say "${file%go.mod}: $*"
		(cd "${file%go.mod}" && "$@")
	done 3< <(sources go.mod)
}

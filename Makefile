# MPICC=mpicc.mpich picks an MPI other than the one on PATH.
# PGO=off builds a minute sooner, without the profile.
PREFIX ?= $(HOME)/.local
export MPICC MPIRUN PGO PREFIX DESTDIR

.PHONY: build demo test test-race test-cluster soak lint bench install dist clean

build:
	@.ci/build bin/watershed

demo:
	@.ci/prepare-demo
	@.ci/with-mpi .ci/demo

test:
	@.ci/need-mpi
	@.ci/with-mpi .ci/test

test-race:
	@.ci/need-mpi
	@.ci/with-mpi .ci/test-race

# Real Slurm, MPICH and HDFS. Needs root or sudo.
test-cluster:
	@.ci/need-mpi
	@.ci/test-cluster

# Kills checkpointed jobs at random moments. Then crashes, hangs and edits the
# programs of incremental ones. SEED repeats an earlier choice of faults.
KILLS ?= 200
FAULTS ?= 1000
STREAM_KILLS ?= 100
CORPUS_KILLS ?= 50
SEED ?= $(shell date +%s)
soak:
	@.ci/need-mpi
	@.ci/with-mpi go test -count=1 -timeout 0 -v -run '^TestKillsNeverChangeTheResult$$' ./jobs -kills $(KILLS) -fault-seed $(SEED)
	@.ci/with-mpi go test -count=1 -timeout 0 -parallel 4 -v -run '^TestEditsAndFailuresNeverChangeTheResult$$' ./jobs -faults $(FAULTS) -fault-seed $(SEED)
	@.ci/with-mpi go test -count=1 -timeout 0 -v -run '^TestAKilledContinuousJobPublishesEveryWindowOnce$$' ./jobs -stream-kills $(STREAM_KILLS) -fault-seed $(SEED)
	@.ci/with-mpi go test -count=1 -timeout 0 -v -run '^TestKillsNeverChangeTheCorpus$$' ./jobs -corpus-kills $(CORPUS_KILLS) -fault-seed $(SEED)

lint:
	@.ci/with-mpi .ci/lint

bench: build
	@.ci/with-mpi go run ./examples/bench $(BENCH)

install: build
	@.ci/package install

# For any MPI and glibc 2.28. SYSROOT names a folder with that glibc, in place of
# micromamba's. OPENMPI_MPICC and MPICH_MPICC name the two wrappers, in place of Debian's.
dist:
	@.ci/package dist "$$VERSION"

clean:
	rm -rf bin dist out/demo .cache

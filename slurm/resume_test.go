//go:build cluster

package slurm_test

import (
	"encoding/json"
	"strings"
	"testing"
)

// startGated submits a word count that stands still, with its input read, until
// the file "open" exists.
func (c cluster) startGated(sbatchFlags, flags string) (id string) {
	c.writeScripted("gated.toml", "0", gate)
	c.write("gated.toml", strings.Replace(c.read("gated.toml"), `to = "script"`, `to = "script"`+"\n"+`policy = "round-robin"`, 1))
	id = c.submit("--ntasks-per-node 2 " + sbatchFlags + ` "$SCRIPT" gated.toml --stats stats.json ` + flags)
	c.awaitGate(id)
	return id
}

func (c cluster) awaitGate(id string) {
	c.await("job "+id+" to run", func() bool { return c.exists("waiting." + id) })
	c.run("rm waiting." + id).want(0)
}

func (c cluster) state(id string) string {
	return strings.TrimSpace(c.run("squeue -h -t all -o %T -j " + id).want(0).output)
}

// release spares the test the two minutes for which a requeued job is held.
func (c cluster) release(id string) {
	c.await("job "+id+" to be requeued", func() bool { return c.state(id) == "PENDING" })
	// The old step's daemons linger for some seconds, with sockets whose names the new one needs.
	c.await("the old step to end", func() bool { return c.run("grep -qs slurmstepd /proc/[0-9]*/comm").status != 0 })
	// A node counts in seconds, and refuses a job that restarts in the one in which it was killed.
	c.run("sleep 2; scontrol update job=" + id + " StartTime=now").want(0)
}

// warn does what Slurm does shortly before the time limit.
func (c cluster) warn(id string) { c.run(shown("clusters.md", "scancel --batch", "JOB", id)).want(0) }

func (c cluster) wantResumed(hosts int) {
	c.t.Helper()
	c.wantCounts("out")
	var s stats
	if err := json.Unmarshal([]byte(c.read("stats.json")), &s); err != nil || s.UnitsReused == 0 || s.Hosts != hosts {
		c.t.Errorf("%d units were reused on %d hosts: %v", s.UnitsReused, s.Hosts, err)
	}
}

func TestSlurmsWarningRequeuesTheJobWhichThenFinishes(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	id := c.startGated("--time 10", "--checkpoint saved")
	c.run("scontrol update job=" + id + " TimeLimit=1").want(0) // so Slurm itself warns, at its next look
	c.release(id)
	c.run("scontrol update job=" + id + " TimeLimit=10").want(0)
	c.write("open", "")
	c.wait(id).want(0, "stopped by SIGUSR1", "requeuing job "+id+" (1 of", "continuing from saved", "done in")
	c.wantResumed(3)
}

func TestRequeuingIsBounded(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	id := c.startGated("--export ALL,WATERSHED_REQUEUES=1,WATERSHED_LAUNCHER=mpirun.openmpi", "--checkpoint=saved")
	c.warn(id)
	c.release(id)
	c.awaitGate(id)
	c.warn(id)
	c.wait(id).want(75, "(1 of at most 1)", "the limit of 1")
	c.wantNoOutput()
}

func TestAJobMayForbidRequeuing(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	id := c.startGated(strings.TrimPrefix(shown("clusters.md", "sbatch --no-requeue"), "sbatch "), "--checkpoint saved")
	c.warn(id)
	c.wait(id).want(75, "submit it again to continue")
	c.wantNoOutput()
}

func TestACancelledJobStaysCancelled(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	id := c.startGated("", "--checkpoint saved")
	c.run("scancel " + id).want(0)
	if log := c.wait(id).output; c.state(id) != "CANCELLED" || strings.Contains(log, "requeuing") || !strings.Contains(log, "To continue") {
		t.Errorf("the job is %s:\n%s", c.state(id), log)
	}
}

func TestTheWarningDoesNotEndAJobWithoutACheckpoint(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	id := c.startGated("", "")
	c.warn(id)
	c.run("sleep 2; touch open")
	c.wait(id).want(0)
	c.wantCounts("out")
}

func TestAJobThatLosesANodeResumesOnTheOthers(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	id := c.startGated("", "--checkpoint saved --peer-timeout 10s")
	c.run("ip link set v2 down").want(0)
	c.await("job "+id+" to end", func() bool { return c.state(id) != "RUNNING" })
	// Slurm lists the job as completing for as long as it misses the node.
	if log, record := c.read("slurm-"+id+".out"), c.run("scontrol -o show job "+id).output; !strings.Contains(log, "ranks 2-3 on n2 stopped answering") ||
		strings.Contains(record, " ExitCode=0:0 ") {
		t.Fatalf("%s\n%s", record, log)
	}
	c.wantNoOutput()
	c.write("open", "")
	c.sbatch(`--nodes 2 --exclude n2 --ntasks-per-node 2 "$SCRIPT" gated.toml --stats stats.json --checkpoint saved`).want(0, "n[1,3]", "continuing from saved")
	c.wantResumed(2)
}

func TestDoctorAcrossNodes(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	const srun = "srun --mpi=pmix -N3 --ntasks-per-node 2 "
	t.Log(c.run(srun+"watershed doctor").want(0, "6 ranks on 3 hosts", "shared by all ranks", "\nmpi ", "\nshm ", "\ntcp ", "no problems found").output)
	c.run(srun+"--chdir /run/tmp watershed doctor").want(1, "/run/tmp is not the same folder on ranks 2-5", "found 1 problem")
}

func TestAContinuousJobIsCarriedOverItsTimeLimit(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.write("log", "a\t0\na\t5\nb\t12\n")
	c.write("windows.toml", `filters.count = {use = "window", size = "10s", time_format = "seconds", instances = 3}
		streams.log = {read = "log", follow = true, to = "count"}
		streams.all = {read = "log", follow = true, write = "seen", live = true}
		streams.out = {from = "count", write = "windows", live = true}`)
	seen := func(lines string) {
		c.await(lines+" lines", func() bool { return strings.TrimSpace(c.run("cat seen/part-* 2>/dev/null | wc -l").output) == lines })
	}
	id := c.submit(`--nodes 2 --ntasks-per-node 2 "$SCRIPT" windows.toml --checkpoint saved`)
	seen("3")
	c.warn(id)
	c.release(id)
	c.run(`printf 'b\t13\na\t25\n' >>log`).want(0)
	seen("5")
	c.run("scancel --signal INT " + id).want(0)
	c.wait(id).want(0, "stopped by SIGUSR1; epoch", "requeuing job "+id, "continuing from epoch")
	c.run("cat windows/part-* >windows.tsv").want(0)
	c.wantLines("windows.tsv", []string{"a\t0\t10\t2", "a\t20\t30\t1", "b\t10\t20\t2"})
}

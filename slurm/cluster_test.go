//go:build cluster

package slurm_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const acrossNodes = "mpirun.openmpi --host n1:2,n2:2,n3:2 "

func TestSbatchCountsWordsOn24Ranks(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.command("sh", "-ec", `ln -s "$0" bin; ln -s "$1/slurm" .; mkdir examples; cp -r "$1/examples/wordcount" examples; mv in examples/data`,
		f.need(openMPIBuild), repository).want(0)
	f.command("bash", "-c", shown("clusters.md", "PATH=")+" --stats stats.json; s=$?; cat slurm-*.out; exit $s").want(0, "srun --mpi=pmix")
	f.wantCounts("out/wordcount")
	f.wantStats(24, 3, "shm", "mpi")
}

func TestSbatchPassesOnTheStatus(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.writeScripted("fails.toml", "13", "echo out of cheese >&2; exit 3")
	c.run(`sbatch --wait "$SCRIPT" fails.toml; s=$?; cat slurm-*.out; exit $s`).want(1, "out of cheese", "rank 13 on n2")
	c.sbatch(`"$SCRIPT" --set streams.pairs.transport=smh`).want(2).once(`unknown transport "smh"`)
	c.wantNoOutput()
}

func TestKilledRankEndsTheJob(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.writeScripted("dies.toml", "3", "touch killed; kill -KILL $PPID")
	if r := c.sbatch(`--ntasks-per-node 2 "$SCRIPT" dies.toml`); r.status == 0 || !c.exists("killed") {
		t.Errorf("status %d:\n%s", r.status, r.output)
	}
	c.wantNoOutput()
}

// countWithEachTransport expects a launcher for 6 ranks on 3 nodes.
func (c cluster) countWithEachTransport(launcher string) {
	for transport, used := range map[string][]string{"auto": {"shm", "mpi"}, "mpi": {"mpi"}, "tcp": {"tcp"}} {
		c.run(fmt.Sprintf("%s watershed job.toml --stats stats.json --set output=%s --set streams.pairs.transport=%[2]s", launcher, transport)).want(0)
		c.wantCounts(transport)
		c.wantStats(6, 3, used...)
	}
}

func TestLaunchersAcrossNodes(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.countWithEachTransport(acrossNodes)

	c.run("gzip -k in/*").want(0)
	c.write("typed", shown("command-line.md", "srun", "/data", "in"))
	c.run("salloc --nodes 2 bash typed").want(0, "on 2 ranks")
	c.wantCounts("out")

	c.run(`cp job.toml count.toml && ln -s "${SCRIPT%/*}" . && echo stale >out/part-99999`).want(0)
	c.wait(c.run(shown("clusters.md", "sbatch")).job()).want(0, "on 16 ranks")
	c.wantCounts("out")
}

func TestMPICH(t *testing.T) {
	c := newCluster(t, mpichBuild)
	for _, launcher := range []string{acrossNodes, "srun -N2 --mpi=pmix", "srun -N2"} {
		c.run(launcher+" watershed job.toml").want(2, "MPICH", "srun --mpi=pmi2").once("cannot use this launcher")
	}
	c.wantNoOutput()
	c.sbatch(`"$SCRIPT" --stats stats.json`).want(0, "srun --mpi=pmi2")
	c.wantCounts("out")
	c.wantStats(24, 3, "shm", "mpi")
	c.countWithEachTransport("srun -N3 --ntasks-per-node 2 --mpi=pmi2")
	c.run("mpirun.mpich -np 3 watershed job.toml --set output=hydra --set streams.pairs.transport=shm --stats stats.json").want(0)
	c.wantCounts("hydra")
	c.wantStats(3, 1, "shm")
}

func TestOpenMPIRefusesOtherLaunchers(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	for _, launcher := range []string{"srun -N2", "srun -N2 --mpi=pmi2", "mpirun.mpich -np 2"} {
		c.run(launcher+" watershed job.toml").want(2, "Open MPI's mpirun, or srun --mpi=pmix").once("cannot use this launcher")
	}
	c.wantNoOutput()
}

func TestUnevenNodesGoByMpirun(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.sbatch(`--ntasks 5 --ntasks-per-node 2 "$SCRIPT" --stats stats.json`).want(0, "launcher: mpirun")
	c.wantCounts("out")
	c.wantStats(5, 3, "shm", "mpi")
}

func TestGeneratedScriptTakesSlotsAndMemoryFromTheAllocation(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.run(`watershed sbatch job.toml --nodes 2 --tasks-per-node 2 --cpus-per-task 3 --time 10m --mem 1000M --partition test ` +
		`--account lab --set output="it's \$(here) now" --stats stats.json >job.slurm`).want(0)
	c.sbatch("job.slurm").want(0)
	c.wantCounts("it's $(here) now")
	s := c.wantStats(4, 2, "shm", "mpi")
	if got := s.Filters["split"].Instances; got != 4*3 {
		t.Errorf("%d instances on 4 ranks of 3 CPUs", got)
	}
	plan := c.sbatch("-N1 --ntasks-per-node 2 --mem 1000M --wrap 'watershed plan job.toml --ranks 2'").want(0).output
	var budget float64
	if found := regexp.MustCompile(`([\d.]+) MiB of memory a rank`).FindStringSubmatch(plan); found != nil {
		budget = must(strconv.ParseFloat(found[1], 64))
	}
	if budget < 250 || budget > 500 {
		t.Errorf("want most of 500 MiB for each rank:\n%s", plan)
	}
}

func TestWhatCannotWorkAcrossHostsIsRefused(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.run(acrossNodes+"watershed job.toml --set streams.pairs.transport=shm").want(2, "shm", "n1", "n2")
	c.wantNoOutput()
	// Two hosts, since of several that cannot see it, the first to find out is named.
	c.run("mpirun.openmpi --host n1:2,n2:2 watershed job.toml --set output=/run/tmp/private").want(2, "/run/tmp/private", "host n2 cannot see")
	for _, node := range []string{"n1", "n2", "n3"} {
		if left := c.run("cluster-rsh " + node + " ls -A /run/tmp").want(0).output; strings.Contains(left, "private") {
			t.Errorf("left on %s: %s", node, left)
		}
	}
}

func TestSmallDevShm(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	const job = "mpirun.openmpi --mca btl_vader_backing_directory /run/tmp --host n1:12 watershed job.toml --set streams.pairs.transport=shm"
	c.run("cluster-rsh n1 mount -o remount,size=16k /dev/shm").want(0)
	if r := c.run(job); r.status != 1 && r.status != 2 || !strings.Contains(r.output, "/dev/shm") || strings.Contains(r.output, "SIGBUS") {
		t.Errorf("status %d:\n%s", r.status, r.output)
	}
	c.wantNoOutput()
	c.run("cluster-rsh n1 mount -o remount,size=64m /dev/shm").want(0) // as in a container
	c.run(job).want(0)
	c.wantCounts("out")
}

func TestTCPPassesOverABridgeThatEveryHostHas(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.run(`for n in n1 n2 n3; do
		cluster-rsh $n 'ip link add docker0 type veth peer name inner && ip addr add 10.0.0.1/16 dev docker0 &&
			ip link set inner up && ip link set docker0 up' || exit
	done`).want(0)
	c.run("ip link set br0 down && ip link set br0 name eth0 && ip link set eth0 up").want(0) // as on the nodes
	c.run(shown("clusters.md", "export OMPI") + "; " + acrossNodes + "watershed job.toml --set streams.pairs.transport=tcp --stats stats.json").want(0)
	c.wantCounts("out")
	c.wantStats(6, 3, "tcp")
}

// gate holds a job in mid-run until the file "open" exists.
const gate = `touch "waiting.$SLURM_JOB_ID"; until [ -e open ]; do sleep 0.1; done; cat`

func TestTwoJobsAtOnce(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.writeScripted("gated.toml", "1", gate)
	var ids []string
	for _, output := range []string{"first", "second"} {
		id := c.submit(`--ntasks-per-node 2 "$SCRIPT" gated.toml --set streams.pairs.transport=tcp --set output=` + output)
		c.await("job "+id+" to run", func() bool { return c.exists("waiting." + id) })
		ids = append(ids, id)
	}
	c.write("open", "")
	for _, id := range ids {
		c.wait(id).want(0, "n[1-3]")
	}
	c.wantCounts("first")
	c.wantCounts("second")
}

func TestStrayConnectionIsDropped(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.writeScripted("gated.toml", "1", gate)
	id := c.submit(`--ntasks-per-node 1 "$SCRIPT" gated.toml --set streams.pairs.transport=tcp --interface eth0`)
	c.await("the job to run", func() bool { return c.exists("waiting." + id) })
	// Only the transport listens on eth0 alone; Open MPI's own ports are on all addresses.
	listening := c.run("cluster-rsh n2 ss -Hltnp").want(0).output
	port := regexp.MustCompile(`10\.77\.0\.2:(\d+) .*"watershed"`).FindStringSubmatch(listening)
	if port == nil {
		t.Fatalf("the job has no port on n2:\n%s", listening)
	}
	// cat ends, well or badly, when the job hangs up; timeout gives 124 if it does not.
	c.run(`exec 3<>/dev/tcp/n2/` + port[1] + ` || exit; printf 'GET /%0200d HTTP/1.0\r\n\r\n' 0 >&3; timeout 60 cat <&3; [ $? != 124 ]`).want(0)
	c.write("open", "")
	c.wait(id).want(0)
	c.wantCounts("out")
}

// localMPI is the environment for an mpirun outside the cluster.
var localMPI = []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
	"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo"}

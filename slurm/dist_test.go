//go:build cluster

package slurm_test

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	tarball       = "watershed-v9.8.7-linux-amd64"
	sourceArchive = "watershed-v9.8.7-source"
	wheel         = "watershed_hpc-9.8.7-py3-none-manylinux_2_28_x86_64.whl"

	asNobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/nonexistent USER=nobody LOGNAME=nobody "
)

// Each gives a folder: with what make dist has written, and with an MPI that the loader knows nothing of.
var dist, condaOpenMPI, condaMPICH func() (string, error)

func once(result string, script string, args ...string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		if out, err := exec.Command("sh", append([]string{"-ec", script, "sh", result}, args...)...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", script, err, out)
		}
		return result, nil
	})
}

// distMaker removes the clone, so that nothing can lean on it.
func distMaker(dir string) func() (string, error) {
	return once(dir+"/dist", `git clone --quiet "file://$2" "$1-clone"; (cd "$1-clone"; eval "$3")
		mv "$1-clone/dist" "$1"; rm -r "$1-clone"`, repository, shown("clusters.md", "make dist", "1.2.0", "v9.8.7"))
}

func conda(dir, name string) func() (string, error) {
	return once(dir+"/"+strings.Replace(name, "=", "-", 1), `micromamba create --quiet --yes --override-channels -c conda-forge -p "$1" "$2"`, name)
}

func (f *folder) need(made func() (string, error)) string {
	f.t.Helper()
	dir, err := made()
	if err != nil {
		f.t.Fatal(err)
	}
	return dir
}

// unpack gives the folder to a user without root, who unpacks the tarball into "my tools".
func (f *folder) unpack() {
	f.t.Helper()
	f.command("sh", "-c", `chmod 755 .. && chown -R nobody .`).want(0)
	f.env = slices.Concat(f.env, localMPI, []string{"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "W=" + f.path("my tools/bin/watershed")})
	f.asNobody(`tar -xzf "`+f.need(dist)+"/"+tarball+`.tar.gz" && mv `+tarball+` "my tools" && ls -A`).want(0, "in\njob.toml\nmy tools\n")
}

// asNobody runs a line of sh on a machine that has only loopback, with W naming the program.
func (f *folder) asNobody(line string) result {
	f.t.Helper()
	return f.command("unshare", "--net", "sh", "-c", `ip link set lo up && exec `+asNobody+`sh -c "$0"`, line)
}

func TestTheTarballFitsEveryLauncher(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.unpack()
	f.asNobody(`ln -s "$W" linked && ./linked "my tools/examples/wordcount/job.toml" --set input='in/*.txt' --set output=alone`).want(0)
	f.wantCounts("alone")
	f.asNobody(`"$W" doctor`).want(0, "build       static, since one process needs no MPI")

	five, four := f.need(condaOpenMPI), f.need(condaMPICH)
	for i, c := range []struct{ launcher, library, build string }{
		{"mpirun.openmpi -np 2", "Open MPI v4", "openmpi"},
		{five + "/bin/mpirun -np 2", "Open MPI v5", "openmpi"},
		{"mpirun.mpich -np 2", "MPICH 4.0", "mpich"},
		{four + "/bin/mpiexec -np 2 timeout 100", four + "/lib/libmpi.so.12", "mpich"},
		{"PATH=" + five + "/bin:$PATH mpirun.openmpi -np 2", "Open MPI v4", "openmpi"},
	} {
		f.asNobody(fmt.Sprintf(`%s "$W" job.toml --set output=out%d --set streams.pairs.transport=mpi --stats stats.json`, c.launcher, i)).want(0)
		f.wantCounts(fmt.Sprint("out", i))
		f.wantStats(2, 1, "mpi")
		f.asNobody(c.launcher+` "$W" version`).want(0, c.library, "build: "+c.build+", since the launcher is").once("watershed v9.8.7\n")
	}
	f.asNobody(`mpirun.mpich -np 2 "$W" doctor`).want(0, "build       mpich, since the launcher is", "no problems")
	f.asNobody("PATH="+five+`/bin:$PATH "$W" version`).want(0, "mpi: Open MPI v5")
	f.asNobody("WATERSHED_MPI="+five+`/lib/libmpi.so.40 "$W" version`).want(0, "mpi: Open MPI v5", "since WATERSHED_MPI is")

	f.write("env.toml", `filters.env = {use = "exec", instances = 1, shell = "cat >/dev/null; env"}
streams.in = {read = "job.toml", to = "env"}
streams.out = {from = "env", write = "-"}`)
	for line, want := range map[string][]string{
		"env -u LD_LIBRARY_PATH mpirun.mpich":            nil,
		"LD_LIBRARY_PATH=/mine " + four + "/bin/mpiexec": {"LD_LIBRARY_PATH=/mine"},
	} {
		seen := f.asNobody(line+` -np 2 "$W" env.toml`).want(0, "WATERSHED_RANK=").output
		if got := regexp.MustCompile(`(?m)^(.*LD_LIBRARY_PATH|WATERSHED_BUILD).*`).FindAllString(seen, -1); !slices.Equal(got, want) {
			t.Errorf("%s: a user's program sees %q", line, got)
		}
	}

	f.asNobody(`WATERSHED_MPI=mpich mpirun.openmpi -np 2 "$W" job.toml`).want(2).once("cannot use this launcher")
	f.asNobody(`WATERSHED_MPI=none mpirun.openmpi -np 2 "$W" job.toml`).want(2, "each process would run the whole job")
	f.asNobody(`mkdir bin && cp "$W" bin && mpirun.openmpi -np 2 bin/watershed job.toml`).want(2, "keep bin and libexec together")
	f.command("unshare", "--mount", "sh", "-c", `mount --bind /dev/null /usr/lib/*/libmpich.so.12 && mpirun.mpich -np 2 "$W" job.toml`).
		want(2, "has no libmpi.so.12")
	f.wantNoOutput()
}

func TestTheTarballRunsOnAnOldGlibc(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.unpack()
	var programs []string
	err := filepath.WalkDir(f.path("my tools"), func(path string, _ fs.DirEntry, err error) error {
		file, notELF := elf.Open(path)
		if notELF != nil {
			return err
		}
		defer file.Close()
		programs = append(programs, strings.TrimPrefix(path, f.path("my tools")))
		needs, _ := file.DynamicVersionNeeds() // a static one has no such table
		for _, library := range needs {
			for _, need := range library.Needs {
				if minor := regexp.MustCompile(`^GLIBC_2\.(\d+)`).FindStringSubmatch(need.Dep); minor == nil || must(strconv.Atoi(minor[1])) > 28 {
					t.Errorf("%s asks for %s", path, need.Dep)
				}
			}
		}
		if paths := slices.Concat(must(file.DynString(elf.DT_RPATH)), must(file.DynString(elf.DT_RUNPATH))); len(paths) > 0 {
			t.Errorf("%s names %q", path, paths)
		}
		return err
	})
	if err != nil || len(programs) != 4 {
		t.Fatalf("found %q: %v", programs, err)
	}

	// The new root has the folder, the named ones, and no other program or library.
	inRoot := func(lib64 string, line ...string) result {
		return f.command(append([]string{"unshare", "--mount", "--net", "sh", "-ec", `ip link set lo up
			root=$0 lib64=$1 mpis=$2; shift 2
			mount -t tmpfs tmpfs "$root"; mkdir -m 1777 "$root/tmp" "$root/lib64"
			for dir in /proc /dev /sys /etc "$PWD" "$mpis"; do mkdir -p "$root$dir"; mount --rbind "$dir" "$root$dir"; done
			mount --bind "$lib64" "$root/lib64"
			exec env -u TMPDIR HOME=/tmp unshare --root="$root" --wd="$PWD" --setuid=65534 --setgid=65534 "$@"`,
			t.TempDir(), lib64, filepath.Dir(f.need(dist))}, line...)...)
	}
	const program = "my tools/bin/watershed"
	inRoot(t.TempDir(), program, "version").want(0, "mpi: none", "build: static")
	inRoot(t.TempDir(), program, "job.toml").want(0)
	f.wantCounts("out")

	old := strings.TrimSpace(f.command("env", "-C", repository, ".ci/old-glibc").want(0).output) + "/lib64"
	f.env = append(f.env, "PMIX_MCA_gds=hash") // in this root, Open MPI 5's mpirun picks an impossible address for its shared memory
	inRoot(old, "/lib64/libc.so.6").want(0, "version 2.28")
	for i, mpi := range []string{f.need(condaOpenMPI), f.need(condaMPICH)} {
		inRoot(old, mpi+"/bin/mpiexec", "-np", "2", program, "job.toml", "--set", fmt.Sprint("output=out", i), "--stats", "stats.json").want(0)
		f.wantCounts(fmt.Sprint("out", i))
		f.wantStats(2, 1, "shm")
	}
}

func TestTheTarballOnTheCluster(t *testing.T) {
	c := newCluster(t, func() (string, error) { return t.TempDir(), nil })
	c.unpack()
	c.run(`chmod 755 "$CLUSTER_DIR"`).want(0)

	// The site's module is Open MPI 5.
	c.write("modules/openmpi", "#%Module1.0\nprepend-path PATH "+c.need(condaOpenMPI)+"/bin\n")
	c.write("typed", strings.Join([]string{
		". /usr/share/modules/init/bash; module use modules; set -e; ln -s " + c.need(dist) + "/*.tar.gz .",
		shown("clusters.md", "module load"),
		shown("clusters.md", "tar"),
		"PATH=$PWD/" + tarball + "/bin:$PATH",
		shown("clusters.md", "srun --mpi=pmix -N"),
		shown("clusters.md", "watershed sbatch job.toml --nodes"),
	}, "\n"))
	c.wait(c.run(asNobody+"bash typed").want(0, "2 ranks on 2 hosts", "no problems found").job()).want(0, "MPI: Open MPI v5", "on 24 ranks")
	c.wantCounts("out")

	c.run(asNobody + `sh -c '"$W" sbatch job.toml --nodes 3 --tasks-per-node 2 --overwrite --stats stats.json >job.slurm'`).want(0)
	for env, log := range map[string]string{
		"": "MPI: Open MPI v4.1.4, launcher: srun --mpi=pmix",
		"PATH=" + c.need(condaMPICH) + "/bin:$PATH": "launcher: srun --mpi=pmi2",
	} {
		c.run("rm -rf out stats.json").want(0)
		c.wait(c.run(asNobody+env+" sbatch job.slurm").job()).want(0, log)
		c.wantCounts("out")
		c.wantStats(6, 3, "shm", "mpi")
	}
	c.run("rm -r out").want(0)
	// With no mode, each of these would be a world of one.
	for _, env := range []string{"WATERSHED_MPI=mpich", "PATH=" + c.need(condaOpenMPI) + "/bin:$PATH"} {
		c.run(env + ` srun -N2 "$W" job.toml`).want(2).once("cannot use this launcher")
	}
	c.wantNoOutput()
}

func TestTheWheelNeedsNoCompiler(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.env = localMPI
	f.command("sh", "-ec", `mkdir tools; for tool in sh env mkdir gzip mpirun.openmpi mpirun.mpich hydra_pmi_proxy ssh; do
		if path=$(command -v $tool); then ln -s "$path" tools; fi; done; ln -s /usr/bin/python3 tools`).want(0)
	f.env = append(f.env, "PATH="+f.path("tools"))
	f.command("/bin/ln", "-s", f.need(dist)+"/"+wheel).want(0)
	f.command("env", "HOME="+f.path("my home"), "PIP_NO_INDEX=1", "sh", "-ec", shown("python.md", "python3 -m venv")+"\n"+shown("python.md", "pip install")).want(0)

	f.command("sh", "-ec", fenced("tutorial.md", "mkdir rain")).want(0)
	f.write("rain.py", fenced("tutorial.md", "# rain.py"))
	f.write("job.py", pythonCount)
	for i, launcher := range []string{"mpirun.openmpi", "mpirun.mpich"} {
		output := fmt.Sprintf("means%d.csv", i)
		f.command("env", launcher, "-np", "2", "my home/venv/bin/watershed", "rain.py", "--set", "output="+output).want(0, "on 2 ranks")
		if got := f.read(output); got != "station,mean_mm\nalder,5.0\nbirch,1.5\n" {
			t.Errorf("under %s:\n%s", launcher, got)
		}
	}
	f.countInPython()
	f.command("env", "mpirun.mpich", "-np", "2", "my home/venv/bin/python", "job.py").want(0, "on 2 ranks")
	f.wantCounts("out")
	result{t, f.read("my home/venv/share/watershed/THIRD-PARTY-NOTICES.txt"), 0}.want(0, "Seth Bromberger", "github.com/klauspost/compress/LICENSE", "The Go Authors")
	f.env = nil
	f.findsItsSource("my home/venv/share/watershed/examples", "my home/venv/share/watershed/source")
}

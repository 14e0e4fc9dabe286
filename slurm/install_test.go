//go:build cluster

package slurm_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// likeDist makes go find most packages where make dist has left them in the cache.
func (f *folder) likeDist() {
	profile := cmp.Or(os.Getenv("PGO"), filepath.Join(repository, "cmd/watershed/build.pgo"))
	f.env = append(f.env, "GOFLAGS="+os.Getenv("GOFLAGS")+" -trimpath -tags=netgo,osusergo -pgo="+profile)
}

// In another module our own packages miss the cache. This makes them quick to compile.
const compileQuickly = `export GOFLAGS+=" '-gcflags=github.com/watershed-hpc/...=-N -l -dwarf=false'"; `

// findsItsSource checks that the installed Go examples import all they need, and from where.
func (f *folder) findsItsSource(examples, source string) {
	f.t.Helper()
	f.command("env", "GOPROXY=off", "go", "list", "-C", examples, "-deps", "-f", "{{.Dir}}", "./...").
		want(0, f.path(source+"/jobs/flow\n"), f.path(examples+"/custom\n"))
}

// runStarter builds the Go starter in a folder, and runs it on two ranks.
func (f *folder) runStarter(run func(string) result, dir, mpi string) {
	f.t.Helper()
	run(compileQuickly + "make -C " + dir + " MPICC=mpicc." + mpi).want(0)
	run("mpirun."+mpi+" -np 2 "+dir+"/job "+dir+"/job.toml --set input=words --set output=-").want(0, "on 2 ranks", "alder\t2\n", "birch\t1\n")
}

// The second finds its starter's packages in the cache.
func TestBuildingWithNoClone(t *testing.T) {
	t.Parallel()
	t.Run("from the source archive, with no network", fromTheSourceArchive)
	t.Run("from the tarball and from git", fromTheTarballAndGit)
}

func fromTheSourceArchive(t *testing.T) {
	f := newFolder(t)
	f.env = append([]string{"GOMODCACHE=" + t.TempDir(), "P=" + f.path("my prefix")}, localMPI...)
	f.likeDist()
	offline := func(line string) result {
		t.Helper()
		return f.command("unshare", "--net", "bash", "-ec", "ip link set lo up; "+line)
	}
	offline("tar -xzf " + f.need(dist) + "/" + sourceArchive + ".tar.gz; mv " + sourceArchive + " source").want(0)
	if said := offline("cd source; export MPICC=mpicc.openmpi; " + shown("clusters.md", "make build") + "; " +
		shown("clusters.md", "make install", "DIR", `"$P"`)).want(0).output; strings.Contains(said, "WARNING") {
		t.Errorf("a first build warns:\n%s", said)
	}
	offline("cd source; "+shown("clusters.md", "make build CGO")).want(0, "has changed. It was: Open MPI v4", "It is now: none")
	offline(`rm -r source; mpirun.openmpi -np 2 "$P/bin/watershed" "$P/share/watershed/examples/wordcount/job.toml" --set input='in/*.txt' --set output=out`).want(0)
	f.wantCounts("out")
	offline(`cmp "$P/share/watershed/slurm/watershed.slurm" ` + batchScript + `; grep -q Bromberger "$P"/share/watershed/THIRD*`).want(0)

	const load = `. /usr/share/modules/init/bash; module use "$P/share/modulefiles"; module load watershed; `
	offline(load+shown("clusters.md", "watershed version")).want(0, "watershed v9.8.7\nmpi: Open MPI")
	if page := offline(load+"man --warnings watershed").want(0, "watershed sbatch", "--checkpoint DIR").output; strings.Contains(page, "warning:") {
		t.Errorf("man complains:\n%s", page)
	}
	offline(load+`set +e; . /usr/share/bash-completion/bash_completion; . "$P/share/bash-completion/completions/watershed"
		COMP_WORDS=(watershed try --overw) COMP_CWORD=2 COMP_LINE="watershed try --overw" COMP_POINT=21
		__start_watershed 2>/dev/null; echo "<${COMPREPLY[*]}>"`).want(0, "<--overwrite>")

	f.write("words", "Alder, birch and alder\n")
	offline(load+"watershed init mine --lang go").want(0, "Makefile")
	f.runStarter(offline, "mine", "mpich")
}

func fromTheTarballAndGit(t *testing.T) {
	f := newFolder(t)
	f.env = append([]string{"GOPROXY=off"}, localMPI...)
	f.likeDist()
	run := func(line string) result {
		t.Helper()
		return f.command("bash", "-ec", line)
	}
	f.write("words", "Alder, birch and alder\n")
	run("tar -xzf " + f.need(dist) + "/" + tarball + ".tar.gz").want(0)
	f.findsItsSource(tarball+"/examples", tarball+"/share/watershed/source")
	run(strings.Join([]string{
		". /usr/share/modules/init/bash; module use " + tarball + "/share/modulefiles; module load watershed",
		compileQuickly + `export MPICC=mpicc.mpich; mpirun() { mpirun.mpich "$@"; }`,
		"watershed init fetched --lang go --checkout file://" + repository,
		shown("go-filters.md", "watershed init"),
		shown("go-filters.md", "cd"),
		"rm data/*; cp ../words data",
		shown("go-filters.md", "make test"),
		shown("go-filters.md", "make"),
		shown("go-filters.md", "mpirun"),
		"unset GOPROXY; " + shown("go-filters.md", "go mod tidy"),
		"go list -deps >/dev/null; cat go.mod out/part-*",
	}, "\n")).want(0, "ok  \tjob", "on 2 ranks", f.path(tarball+"/share/watershed/source"), "alder\t2\n", "birch\t1\n")
	run("rm -r " + tarball).want(0)
	f.runStarter(run, "fetched", "mpich")
}

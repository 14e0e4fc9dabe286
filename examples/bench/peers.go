package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

func (b *bench) peerSource(name string) string { return b.example("bench/peers/" + name) }

func (b *bench) peerPath(name string) string { return filepath.Join(b.data, "peers", name) }

// installed runs build in a folder of peers/, unless that was built from the
// same sources by the same MPI compiler.
func (b *bench) installed(name string, sources []string, build func(dir string) error) error {
	hash := xxh3.New()
	for _, source := range sources {
		if err := eachFile(b.peerSource(source), func(f *os.File) error { return copyFile(hash, f) }); err != nil {
			return err
		}
	}
	dir := b.peerPath(name)
	stamp, want := filepath.Join(dir, "built-from"), fmt.Sprintf("%x %s", hash.Sum64(), compiler())
	if field(stamp, "") == want {
		return nil
	}
	note("installing %s in %s", name, dir)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if err := build(dir); err != nil {
		return err
	}
	return os.WriteFile(stamp, []byte(want), 0o666)
}

func compiler() string {
	if mpicc := os.Getenv("MPICC"); mpicc != "" {
		return mpicc
	}
	return "mpicc"
}

// debian gives the file of a Debian package, fetching it first if need be.
// That takes no root.
func (b *bench) debian(name string) (string, error) {
	dir := filepath.Join(b.data, "debian")
	for fetched := false; ; fetched = true {
		files, _ := os.ReadDir(dir) // a folder that is missing has none
		for _, f := range files {
			if strings.HasPrefix(f.Name(), name+"_") {
				path := filepath.Join(dir, f.Name())
				b.uses(name + " " + b.firstLine("dpkg-deb", "--field", path, "Version"))
				return path, nil
			}
		}
		if fetched {
			return "", fmt.Errorf("apt-get left no %s in %s", name, dir)
		}
		note("fetching Debian's %s", name)
		if err := b.do(b.work, shell(`apt-get download "$1"; mkdir -p "$2"; mv "$1"_*.deb "$2"`, name, dir)); err != nil {
			return "", fmt.Errorf("%w(run apt-get update, or put the package's file in %s)", err, dir)
		}
	}
}

// mpiPeer runs a program as quickly as watershed starts, which spares Open MPI
// its search for network cards on one host.
func mpiPeer(ranks int, args ...string) []string {
	return append([]string{"env", "OMPI_MCA_pml=ob1"}, mpirun(ranks, args...)...)
}

func tool(name string, read reader, args ...string) *entrant {
	return &entrant{name: name, args: args, read: read, peer: true}
}

func (b *bench) bare(name string, ranks int, read reader, args ...string) *entrant {
	program := b.peerPath("bare/bare")
	e := tool(name, read, mpiPeer(ranks, append([]string{program}, args...)...)...)
	e.install = func() error {
		return b.installed("bare", []string{"bare.c", "prompt.h"}, func(dir string) error {
			return b.do(dir, []string{compiler(), "-O2", "-o", program, b.peerSource("bare.c")})
		})
	}
	return e
}

func (b *bench) mrmpi(input string) *entrant {
	program := b.peerPath("mrmpi/mrmpi")
	e := tool("MR-MPI", asciiWords, mpiPeer(2, program, input, outputName)...)
	e.slow, e.install = true, func() error {
		library, err := b.debian("libmrmpi1")
		if err != nil {
			return err
		}
		headers, err := b.debian("libmrmpi-dev")
		if err != nil {
			return err
		}
		return b.installed("mrmpi", []string{"mrmpi.cpp", "prompt.h"}, func(dir string) error {
			return b.do(dir, shell(`dpkg-deb -x "$1" .; dpkg-deb -x "$2" .; lib=$(echo "$PWD"/usr/lib/*-linux-*)
				mpicxx -std=c++17 -O3 -march=native -Iusr/include -o "$3" "$4" -L"$lib" -Wl,-rpath,"$lib" -lMapReduceMPI`,
				library, headers, program, b.peerSource("mrmpi.cpp")))
		})
	}
	return e
}

func (b *bench) timely(input string) *entrant {
	e := tool("timely", asciiWords, b.peerPath("timely/target/release/timely-wordcount"), input, outputName, "-w", "2")
	e.install = func() error {
		err := b.installed("timely", []string{"timely"}, func(dir string) error {
			// Cargo writes beside its manifest, so it gets a copy.
			return b.do(dir, shell(`cp -R "$1"/. .; RUSTFLAGS='-C target-cpu=native' cargo build --quiet --release --target-dir target`, b.peerSource("timely")))
		})
		if err == nil {
			b.uses("timely " + field(b.peerSource("timely/Cargo.toml"), "timely") + " with " + b.firstLine("rustc", "--version"))
		}
		return err
	}
	return e
}

const pythonVersions = `
import duckdb, platform, polars, sklearn.neighbors, threadpoolctl
kernels = {p["architecture"] for p in threadpoolctl.threadpool_info() if "architecture" in p}
print(f"Python {platform.python_version()}; DuckDB {duckdb.__version__}; Polars {polars.__version__};",
      f"scikit-learn {sklearn.__version__} (OpenBLAS kernel {', '.join(sorted(kernels))})")`

// venv installs a file of requirements in a virtual environment.
func (b *bench) venv(name, requirements string) error {
	return b.installed(name, []string{requirements}, func(dir string) error {
		return b.do(dir, []string{"python3", "-m", "venv", dir},
			[]string{dir + "/bin/python", "-m", "pip", "install", "--quiet", "--only-binary=:all:", "-r", b.peerSource(requirements)})
	})
}

func (b *bench) interpreter() string { return b.peerPath("python/bin/python") }

func (b *bench) installPython() error {
	err := b.venv("python", "requirements.txt")
	if err == nil {
		b.uses(b.firstLine(b.interpreter(), "-c", pythonVersions))
	}
	return err
}

func (b *bench) python(name string, read reader, script string, args ...string) *entrant {
	e := tool(name, read, append(append([]string{b.interpreter(), b.peerSource(script)}, args...), outputName)...)
	e.install = b.installPython
	return e
}

func (b *bench) duckDB(read reader, task, input string) *entrant {
	return b.python("DuckDB", read, "duck.py", task, input)
}

func (b *bench) spark(read reader, args ...string) *entrant {
	home := b.peerPath("spark")
	java := []string{"java", "-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-cp", home + ":" + home + "/jars/*"}
	for _, p := range []string{"java.lang", "java.lang.invoke", "java.nio", "java.util", "java.util.concurrent", "sun.nio.ch"} {
		java = append(java, "--add-opens=java.base/"+p+"=ALL-UNNAMED")
	}
	e := tool("Spark", read, append(append(append(java, "Peer"), args...), outputName)...)
	e.slow, e.install = true, func() error {
		err := b.installed("spark", []string{"spark"}, func(dir string) error {
			return b.do(dir,
				[]string{"mvn", "--batch-mode", "--quiet", "--file", b.peerSource("spark/pom.xml"), "-Dmaven.repo.local=" + b.peerPath("maven"),
					"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DoutputDirectory=" + dir + "/jars"},
				[]string{"javac", "-proc:none", "-cp", "jars/*", "-d", ".", b.peerSource("spark/Peer.java")})
		})
		if err == nil {
			jar := b.firstLine(shell(`basename "$1"/jars/spark-core_* .jar`, home)...)
			b.uses(jar + " on " + b.firstLine("java", "--version"))
		}
		return err
	}
	return e
}

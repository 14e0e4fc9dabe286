package main

import (
	"fmt"
	"slices"
)

// offline runs a command where there is only loopback. Ray and Daft report to
// their makers, and Ray looks for a cloud's metadata service.
func offline(args ...string) []string {
	return slices.Concat([]string{"unshare", "--map-root-user", "--net"}, shell(`ip link set lo up; exec "$@"`, args...))
}

const frameworkVersions = `
from importlib.metadata import version
print("; ".join(f"{name} {version(name)}" for name in ("Dask", "datatrove", "Ray", "Daft")))`

// framework is a peer in documents/ that needs more than Python itself.
func (b *bench) framework(name string, read reader, script string, args ...string) *entrant {
	python := b.peerPath("frameworks/bin/python")
	// Switched off, their reports cost no time.
	line := []string{"env", "DO_NOT_TRACK=1", "RAY_USAGE_STATS_ENABLED=0", python, b.example("bench/documents/" + script)}
	e := tool(name, read, offline(append(line, args...)...)...)
	e.slow, e.install = true, func() error {
		err := b.venv("frameworks", "frameworks.txt")
		if err == nil {
			b.uses(b.firstLine(offline(python, "-c", frameworkVersions)...))
		}
		return err
	}
	return e
}

// oursWithPython is watershed with the peers' interpreter, which has NumPy. The python3
// on PATH may be a script that is slow to start.
func (b *bench) oursWithPython(file string, read reader, settings ...string) *entrant {
	e := b.ours(file, read, append(settings, "--python="+b.interpreter())...)
	e.install = b.installPython
	return e
}

// A task is what the programs in documents/ are to do with a corpus.
type task struct {
	name, what string
	input      string
	read       reader
	want       answer
	ofPool     target
}

// raceFunctions runs job.py, the pool, the frameworks and any others, and returns the pool.
func (b *bench) raceFunctions(t task, others ...*entrant) (*entrant, error) {
	args := []string{t.name, t.input, outputName}
	ours := b.oursWithPython("bench/documents/job.py", t.read, "task="+t.name, "input="+t.input)
	pool := tool("a `multiprocessing` pool", t.read, append([]string{b.interpreter(), b.example("bench/documents/with_pool.py")}, args...)...)
	frameworks := []*entrant{
		b.framework("Dask", t.read, "with_dask.py", args...),
		b.framework("datatrove", t.read, "with_datatrove.py", args...),
		b.framework("Ray Data", t.read, "with_ray.py", args...),
		b.framework("Daft", t.read, "with_daft.py", args...),
	}
	all := slices.Concat([]*entrant{ours, pool}, others, frameworks)
	for _, e := range all {
		e.wanting(t.want)
	}
	if err := b.race(all...); err != nil {
		return nil, err
	}
	b.longer(t.what, ours, pool, t.ofPool)
	for _, peer := range frameworks {
		b.faster(t.what, ours, peer, target{})
	}
	return pool, nil
}

func filterAndMap(b *bench) error {
	c := b.corpus(512)
	_, err := b.raceFunctions(task{"keep", "Python functions filter and map 512 MB of JSON Lines", c.folder, documents, c.Long, atMost(1.15)})
	return err
}

func groupedFunctions(b *bench) error {
	c := b.corpus(512)
	piped := b.ours("bench/documents/piped.toml", counts, "input="+c.folder, "python="+b.interpreter()).named("a piped script")
	pool, err := b.raceFunctions(task{"total", "Python functions and a sum by site, 512 MB of JSON Lines", c.folder, counts, c.Totals, atMost(1)}, piped)
	if err == nil {
		b.longer("a piped Python script and a sum by site, 512 MB of JSON Lines", piped, pool, atMost(1.15))
	}
	return err
}

func tenfoldFunctions(b *bench) error {
	return b.tenfoldPython("Python functions filter and map 500 MB in 64 MiB", 50, func(c corpus) *entrant {
		return b.oursWithPython("bench/documents/job.py", documents, "task=keep", "input="+c.folder, "--memory=64MiB").wanting(c.Long)
	})
}

func tenfoldCorpus(b *bench) error {
	return b.tenfoldPython("`examples/corpus`, 200 MB in 64 MiB", 20, func(c corpus) *entrant {
		return b.oursWithPython("corpus/job.py", wordsBySite, "input="+c.folder, "--memory=64MiB").wanting(c.Clean)
	})
}

func (b *bench) tenfoldPython(what string, megabytes int, job func(corpus) *entrant) error {
	one, ten := job(b.corpus(megabytes)).named(fmt.Sprint(megabytes, " MB")), job(b.corpus(10*megabytes))
	if err := b.race(one, ten); err != nil {
		return err
	}
	b.longer(what, ten, one, atMost(12))
	b.resident(what, ten, 64+64)
	return nil
}

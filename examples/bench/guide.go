package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/pprof/profile"
)

// profiled adds the flag with which a job of bin/watershed leaves its profiles.
func (b *bench) profiled(args []string) []string {
	if b.guide == "" || args[0] != b.watershed() {
		return args
	}
	b.profiles++
	return append(args, "--profile", filepath.Join(b.work, fmt.Sprint("profile-", b.profiles)))
}

// writeGuide merges the jobs' CPU profiles into one for the compiler.
func (b *bench) writeGuide() error {
	names, _ := filepath.Glob(filepath.Join(b.work, "profile-*", "cpu-*.pprof")) // a malformed pattern matches nothing
	if len(names) == 0 {
		return errors.New("-pgo: none of these workloads has left a profile")
	}
	var all []*profile.Profile
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		p, err := profile.ParseData(data)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		// The compiler goes by the names of functions. Paths are this machine's own.
		for _, f := range p.Function {
			f.Filename = filepath.Base(f.Filename)
		}
		for _, m := range p.Mapping {
			m.File = filepath.Base(m.File)
		}
		all = append(all, p)
	}
	merged, err := profile.Merge(all)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := merged.Write(&out); err != nil {
		return err
	}
	return os.WriteFile(b.guide, out.Bytes(), 0o666)
}

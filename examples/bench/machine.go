package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// twoCores picks two processors that are not threads of one core, if it can.
func twoCores() (string, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return "", err
	}
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	if len(cpus) < 2 {
		return "", errors.New("the benchmark needs two cores")
	}
	core := func(cpu int) string {
		return field(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu), "")
	}
	second := max(slices.IndexFunc(cpus, func(cpu int) bool { return core(cpu) != core(cpus[0]) }), 1)
	return fmt.Sprintf("%d,%d", cpus[0], cpus[second]), nil
}

// field is the rest of the first line of a file that starts with name, or "".
func field(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, name); found {
			return strings.Trim(rest, " \t\n:=\"")
		}
	}
	return ""
}

// uses notes the version of something that took part.
func (b *bench) uses(version string) {
	if !slices.Contains(b.versions, version) {
		b.versions = append(b.versions, version)
	}
}

// setting says how, on what and with what the table was made.
func (b *bench) setting() string {
	var kib float64
	_, _ = fmt.Sscan(field("/proc/meminfo", "MemTotal"), &kib) // 0 will do for unknown
	processor := field("/proc/cpuinfo", "model name") + " (" + runtime.GOARCH
	for _, set := range []string{"avx2", "avx512bw"} {
		if slices.Contains(strings.Fields(field("/proc/cpuinfo", "flags")), set) {
			processor += ", " + set
		}
	}
	versions := append([]string{b.firstLine(b.watershed(), "version"), runtime.Version(),
		b.firstLine(launcher(), "--version"), b.firstLine("sort", "--version")}, b.versions...)
	return fmt.Sprintf("- Command: `make bench BENCH='%s'`\n"+
		"- Medians of %d runs, or %d for a slow peer, at scale %g\n"+
		"- Hardware: 2 of %d processors, %s), %.0f GiB of memory; %s\n"+
		"- Versions: %s\n",
		strings.Join(os.Args[1:], " "), b.runs, b.slowRuns, b.scale,
		runtime.NumCPU(), processor, kib/(1<<20), field("/etc/os-release", "PRETTY_NAME"), strings.Join(versions, "; "))
}

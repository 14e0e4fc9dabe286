//go:build cluster

package hdfs

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/streams/files"
)

// makeText returns lines of random words, and how often each word occurs.
func makeText(size int) ([]byte, map[string]int) {
	var text bytes.Buffer
	counts := map[string]int{}
	random := rand.New(rand.NewPCG(1, 2))
	for text.Len() < size {
		for range 1 + random.IntN(30) {
			word := "w" + strconv.FormatInt(random.Int64N(1+random.Int64N(400_000)), 36)
			counts[word]++
			text.WriteString(word + " ")
		}
		text.WriteByte('\n')
	}
	return text.Bytes(), counts
}

func readCounts(t *testing.T, output string) map[string]int {
	counts := map[string]int{}
	for _, file := range get(files.List(t.Context(), []string{output})) {
		for line := range strings.Lines(string(get(load(file.Path)))) {
			word, count, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			if counts[word] != 0 {
				t.Fatalf("%s has %q twice", output, word)
			}
			counts[word] = get(strconv.Atoi(count))
		}
	}
	return counts
}

// shown gives the command of a page of the manual that starts so, with each pair of changes made to it.
func shown(page, start string, changes ...string) string {
	line, err := exec.Command("../../docs/testdata/shown.sh", append([]string{page, start}, changes...)...).CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%v: %s", err, line))
	}
	return string(line)
}

// wordCount runs the example job, and returns its status and messages.
func wordCount(t *testing.T, command []string, input, output string) (int, string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Args = append(cmd.Args, "../../examples/wordcount/job.toml", "--set", "input="+input, "--set", "output="+output)
	cmd.Env = append(os.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo")
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

func (s *service) testWordCount(t *testing.T) {
	dir := t.TempDir()
	binary := filepath.Join(dir, "watershed")
	run(t, exec.Command("go", "build", "-o", binary, "../../cmd/watershed"))
	text, want := makeText(9*mib + 12_345)
	must(os.WriteFile(filepath.Join(dir, "text"), text, 0o644))
	store(t, "hdfs:///user/text", text)

	alone, launched := []string{binary}, []string{"mpirun", "-np", "3", binary}
	for _, job := range []struct {
		command       []string
		input, output string
	}{
		{alone, filepath.Join(dir, "text"), filepath.Join(dir, "counts")},
		{alone, "hdfs://" + s.active + "/user/text", "hdfs://" + s.active + "/user/counts/alone"},
		{launched, "hdfs:///user/te?t", "hdfs:///user/counts/launched"},
		{launched, "hdfs://lab/user/text", "hdfs://lab/user/counts/single.txt"},
	} {
		if status, messages := wordCount(t, job.command, job.input, job.output); status != 0 {
			t.Fatalf("counting into %s gave status %d:\n%s", job.output, status, messages)
		}
		if got := readCounts(t, job.output); !maps.Equal(got, want) {
			t.Errorf("%s has the wrong counts: %d words, want %d", job.output, len(got), len(want))
		}
	}

	must(s.client.Mkdir("/data", 0o777))
	store(t, "hdfs:///data/a.txt", text)
	must(os.WriteFile(filepath.Join(dir, "job.toml"), get(os.ReadFile("../../examples/wordcount/job.toml")), 0o644))
	typed := exec.Command("timeout", "120", "sh", "-ec", "unset HADOOP_CONF_DIR; PATH=$PWD:$PATH\n"+
		shown("hdfs.md", "export HADOOP", "/etc/hadoop/conf", s.dir)+shown("hdfs.md", "watershed"))
	typed.Dir = dir
	if run(t, typed); !maps.Equal(readCounts(t, "hdfs:///user/ada/counts"), want) {
		t.Error("the manual's command gives the wrong counts")
	}

	closed := freeAddresses(1)[0]
	for _, job := range [][3]string{
		{"hdfs://" + closed + "/text", "hdfs:///user/never", fmt.Sprintf("cannot use the name node %s", closed)},
		{"hdfs:///user/none", "hdfs:///user/never", "hdfs:///user/none: file does not exist"},
		{"hdfs:///user/text", "hdfs:///never", `permission denied to the HDFS user "ada"`},
	} {
		for _, command := range [][]string{alone, launched} {
			if status, messages := wordCount(t, command, job[0], job[1]); status != 2 || strings.Count(messages, job[2]) != 1 {
				t.Errorf("%s gave status %d, want 2 and %q once:\n%s", command[0], status, job[2], messages)
			}
		}
	}
}

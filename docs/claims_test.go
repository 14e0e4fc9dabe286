package docs_test

import (
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// followed are the pages whose sh blocks and named files tutorial_test.go types, from first to last.
var followed = []string{"tutorial.md", "../README.md", "cookbook.md"}

// notTyped has the starts of what looks like a command, but is typed by no test.
var notTyped = map[string][]string{
	"../README.md": {"flux run"}, // the page says that it is untested
	"architecture.md": {
		"make bench",                                      // performance.md has it
		"filter → ",                                       // a picture
		".ci/run", ".ci/lint python", ".ci/package wheel", // they run the tests, are part of make lint, or are run by pip
	},
	"clusters.md":    {"srun --mpi=", "srun --pty", "ulimit -v"},          // only named
	"performance.md": {"cat file", "ulimit -n", "watershed plan --ranks"}, // only named
	"watching.md":    {"after ", "done in ", "peak memory", "held back"},  // output
	"windows.md":     {"ana⇥"},                                            // output
}

var (
	// A test claims a command by asking shown.sh for it, with its start as a literal.
	goClaim    = regexp.MustCompile("shown\\(\"([\\w-]+\\.md)\", (?:\"([^\"]+)\"|`([^`]+)`)")
	shellClaim = regexp.MustCompile(`\b(?:shown|typed) (?:'([^']+)'|"([^"]+)")`)

	commandSpan = regexp.MustCompile(`^(\w+=\S+ )*(\.ci/|(cat|export|flux|go|kinit|make|module|mpirun|pip|python3?|salloc|sbatch|scancel|scontrol|srun|tar|ulimit|watershed) )`)
)

func shown(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("testdata/shown.sh", args...).CombinedOutput()
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// claims gives the commands that tests type, by page.
func claims(t *testing.T) map[string][]string {
	typed := map[string][]string{}
	for _, script := range must(filepath.Glob("testdata/*.sh")) {
		for page, body := range casesOf(t, script) {
			for _, claim := range shellClaim.FindAllStringSubmatch(body, -1) {
				typed[page] = append(typed[page], shown(t, page, claim[1]+claim[2])...)
			}
		}
	}
	for _, claim := range goClaim.FindAllStringSubmatch(sources(t, "_test.go"), -1) {
		typed[claim[1]] = append(typed[claim[1]], shown(t, claim[1], claim[2]+claim[3])...)
	}
	return typed
}

// runByCI gives the make commands of .ci/run, which cannot run inside themselves.
func runByCI(t *testing.T) (commands []string) {
	for _, match := range regexp.MustCompile(`(?m)^for target in (.*); do\n\ttimed_make "\$target"|^\ttimed_make ([\w-]+)$`).FindAllStringSubmatch(read(t, "../.ci/run"), -1) {
		for target := range strings.FieldsSeq(match[1] + match[2]) {
			commands = append(commands, "make "+target)
		}
	}
	if want := []string{"make demo", "make lint", "make test", "make test-cluster", "make test-race"}; !slices.Equal(slices.Sorted(slices.Values(commands)), want) {
		t.Errorf(".ci/run does %q, but the README and architecture.md say %q", commands, want)
	}
	return commands
}

func TestEveryCommandIsTypedByATest(t *testing.T) {
	typed, texts := claims(t), pages(t)
	delete(texts, "reference.md") // these two are generated
	delete(texts, "python-reference.md")
	for _, page := range []string{"../README.md", "architecture.md"} {
		typed[page] = append(typed[page], runByCI(t)...)
	}
	for page, text := range texts {
		for i, block := range fenced.FindAllStringSubmatch(text, -1) {
			language, saved := block[1], fileName.MatchString(block[2])
			switch {
			case slices.Contains(followed, page) && (saved || language == "sh" || language == "text"):
				typed[page] = append(typed[page], strings.Split(block[2], "\n")...)
			case language == "go", language == "toml" && !saved: // TestGoIsQuotedFromCodeThatIsBuilt, TestTheOtherPages
			case language == "python" && page == "cookbook.md": // TestRecipesAreQuotedFromExamples
			case language == "python" && page == "python.md" && i == 0: // pythontest.TestTheJobOfTheManual
			default:
				t.Errorf("%s: no test runs\n%s", page, block[0])
			}
		}
	}
	anywhere := slices.Concat(slices.Collect(maps.Values(typed))...)
	for page := range texts {
		unused := slices.Clone(notTyped[page])
		for _, line := range shown(t, page) {
			kind, command, _ := strings.Cut(line, " ")
			excuses := func(start string) bool { return strings.HasPrefix(command, start) }
			// Prose may name a command by some of its words, as "srun --mpi=pmix".
			names := func(whole string) bool { return strings.Contains(" "+whole+" ", " "+command+" ") }
			switch {
			case line == "" || slices.Contains(typed[page], command):
			case kind == "span" && (!commandSpan.MatchString(command) || slices.ContainsFunc(anywhere, names)):
			case slices.ContainsFunc(notTyped[page], excuses):
				unused = slices.DeleteFunc(unused, excuses)
			default:
				t.Errorf("%s: no test types: %s", page, command)
			}
		}
		if len(unused) > 0 {
			t.Errorf("%s: notTyped need not have %q", page, unused)
		}
	}
}

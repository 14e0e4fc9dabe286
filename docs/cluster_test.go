//go:build cluster

package docs_test

import (
	"path/filepath"
	"testing"
	"time"
)

func TestWholeTutorialOnACluster(t *testing.T) {
	follow(t, read(t, "tutorial.md"), "slurm/testcluster.sh", "once")
}

// These need no Slurm, but root, and more time than make test has. They run one at a
// time, since ranks that poll starve the others.
func TestCommandsForAClone(t *testing.T) {
	script := must(filepath.Abs("testdata/checkout.sh"))
	for page := range casesOf(t, script) {
		t.Run(page, func(t *testing.T) {
			runCase(t, page, 8*time.Minute, "unshare", "--mount", "bash", script)
		})
	}
}

//go:build cluster

package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestWholeTutorialOnACluster(t *testing.T) {
	cluster, err := filepath.Abs("../slurm/testcluster.sh")
	if err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "cluster") // short, since it holds a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("CLUSTER_DIR", dir)
	if out, err := exec.Command(cluster, "up").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() {
		if out, err := exec.Command(cluster, "down").CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
	follow(t, read(t, "tutorial.md"), cluster, "run")
}

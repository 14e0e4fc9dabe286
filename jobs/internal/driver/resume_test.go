package driver_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

func savedUnits(d jobtest.Dir) int {
	names, _ := filepath.Glob(d.Path("saved/*/journal"))
	if len(names) == 0 {
		return 0
	}
	text, _ := os.ReadFile(names[len(names)-1]) // the job may just have finished
	return strings.Count(string(text), `{"unit":`)
}

// runUntil stops a job once it has saved so many units.
func runUntil(d jobtest.Dir, w jobtest.World, units int) jobtest.Result {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		for ctx.Err() == nil && savedUnits(d) < units {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	w.Context = func(int) context.Context { return ctx }
	return d.Run(w)
}

func TestRandomGraphsSurviveStops(t *testing.T) {
	for seed := range *graphs / 4 {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			d := jobtest.NewDir(t)
			g := newGraph(d, seed)
			if strings.Contains(g.text.String(), "n = -1") {
				return // a source with no end never finishes its stage
			}
			t.Log(&g.text)
			d.Write("job.toml", g.text.String())
			w, r := g.world, jobtest.Result{Status: 75}
			w.Checkpoint = d.Path("saved")
			for stops := 0; r.Status == 75 && stops < 3; stops++ {
				r = runUntil(d, w, savedUnits(d)+1+g.IntN(20))
				w.Ranks, w.Slots = g.world.Ranks+g.IntN(2), 1+g.IntN(2)
			}
			if r.Status == 75 {
				r = d.Run(w)
			}
			g.check(t, r.Want(0).Stdout)
		})
	}
}

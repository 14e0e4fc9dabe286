package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/watershed-hpc/watershed/jobs/internal/topology"
)

// seats are where the instances of a filter run.
type seats struct {
	ranks []int
	gpus  [][]int // of each: positions in its rank's GPUs
	// wanted is how many instances the job names, or 0. If the seats are fewer,
	// the instances take turns in them.
	wanted int
}

// A seating has the seats of each filter, and under "" one in each slot.
type seating map[string]*seats

// seat finds room for the instances of all filters, or says what is lacking.
func (w World) seat(job *topology.Job) (seating, error) {
	all := seating{"": {ranks: w.place(w.Instances[""], nil)}}
	var problems []error
	for _, f := range job.Filters {
		s := &seats{wanted: cmp.Or(w.Instances[f.Name], f.Instances)}
		all[f.Name] = s
		room := w.inUnitsOf(f.Threads)
		switch fit := len(room.place(0, f.Ranks)); {
		case len(w.ranksIn(f.Ranks)) == 0:
			problems = append(problems, fmt.Errorf("%s: ranks = %q names none of this job's ranks, which are 0 to %d", f.Place, f.Ranks, len(w.Hosts)-1))
		case fit == 0:
			problems = append(problems, fmt.Errorf("%s: threads = %d needs a rank with as many slots, but its ranks have at most %d; give each more with --threads, or under Slurm with --cpus-per-task",
				f.Place, f.Threads, w.mostSlots(f.Ranks)))
		case f.GPUs > 0:
		case f.Threads > 0 && s.wanted > fit:
			s.ranks = room.place(fit, f.Ranks)
		default:
			s.ranks = room.place(s.wanted, f.Ranks)
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	for _, rivals := range w.rivalsForGPUs(job) {
		problems = append(problems, w.dealGPUs(rivals, all))
	}
	for _, f := range job.Filters {
		if s := all[f.Name]; len(s.ranks) > 0 && len(s.ranks) < s.wanted && !w.takesTurns(f) {
			problems = append(problems, fmt.Errorf("%s: its %d instances must run at once, but with %s only %d fit; lower instances, or launch it on more", f.Place, s.wanted, needsOf(f), len(s.ranks)))
		}
	}
	return all, errors.Join(problems...)
}

// takesTurns says whether a filter gives the same if not all its instances run at once.
func (w World) takesTurns(f *topology.Filter) bool {
	if f.Loop != nil || w.Epochs && w.Instances != nil {
		return false
	}
	return w.Stored || oneAtATime(f)
}

func needsOf(f *topology.Filter) string {
	switch {
	case f.GPUs == 0:
		return fmt.Sprint("threads = ", f.Threads)
	case f.Threads == 0:
		return fmt.Sprint("gpus = ", f.GPUs)
	}
	return fmt.Sprint("threads = ", f.Threads, " and gpus = ", f.GPUs)
}

// inUnitsOf returns a world with a slot for each instance that fits, if one takes so many.
func (w World) inUnitsOf(threads int) World {
	if threads > 1 {
		w.Slots = slices.Clone(w.Slots)
		for rank := range w.Slots {
			w.Slots[rank] /= threads
		}
	}
	return w
}

func (w World) mostSlots(allowed topology.Ranks) (most int) {
	for _, rank := range w.ranksIn(allowed) {
		most = max(most, w.Slots[rank])
	}
	return most
}

// ranksAt gives the rank of each instance at a site.
func (s seating) ranksAt(site Site) []int {
	switch {
	case site.Master:
		return []int{0}
	case site.First:
		return s[site.Like].ranks[:1]
	}
	return s[site.Like].ranks
}

// instancesAt counts those at a site, which may be more than its seats.
func (s seating) instancesAt(site Site) int {
	if site.Master || site.First {
		return 1
	}
	return max(s[site.Like].wanted, len(s[site.Like].ranks))
}

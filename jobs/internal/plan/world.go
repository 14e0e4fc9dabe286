package plan

import (
	"slices"

	"github.com/watershed-hpc/watershed/jobs/internal/topology"
)

// A World is what a plan depends on, besides the job.
type World struct {
	Hosts  []string // of each rank
	Slots  []int    // of each rank
	Memory []int64  // the budget of each rank
	CPUs   []CPUs   // that each rank may use; nil if not known
	GPUs   [][]GPU  // the same
	// Launched is false for one process with no launcher, in which every
	// filter runs, whatever ranks it names.
	Launched bool
	// Stored says that the job has a checkpoint, in which its streams can rest.
	Stored bool
	// Epochs says that it is continuous and has a checkpoint. Its streams stay live.
	Epochs bool
	// Instances overrides those of some filters, as a checkpoint has fixed them,
	// and under "" those that would be one in each slot.
	Instances map[string]int

	MaxRecord int // 0 for the default
	MaxFrame  int // 0 for the default; tests make it tiny
}

// WithCheckpoint returns the world of a job that has one.
func (w World) WithCheckpoint(job *topology.Job) World {
	w.Stored, w.Epochs = !job.Continuous, job.Continuous
	return w
}

// SlotCount is the number of slots of all ranks.
func (w World) SlotCount() (slots int) {
	for _, n := range w.Slots {
		slots += n
	}
	return slots
}

// HostCount is the number of different hosts.
func (w World) HostCount() int {
	hosts := map[string]bool{}
	for rank, host := range w.Hosts {
		if rank == 0 || host != w.Hosts[rank-1] {
			hosts[host] = true
		}
	}
	return len(hosts)
}

// RankList writes ranks as a job file does.
func RankList(ranks []int) string {
	var ranges topology.Ranks
	if !slices.IsSorted(ranks) {
		ranks = slices.Sorted(slices.Values(ranks))
	}
	for _, rank := range ranks {
		if last := len(ranges) - 1; last >= 0 && rank <= ranges[last].Last+1 {
			ranges[last].Last = rank
		} else {
			ranges = append(ranges, topology.RankRange{First: rank, Last: rank})
		}
	}
	return ranges.String()
}

// ranksIn lists the ranks on which a filter may run.
func (w World) ranksIn(allowed topology.Ranks) []int {
	ranks := make([]int, 0, len(w.Hosts))
	for rank := range w.Hosts {
		if !w.Launched || allowed.Contains(rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// byHost groups some ranks.
func (w World) byHost(ranks []int) (groups [][]int) {
	position := map[string]int{}
	for _, rank := range ranks {
		i, known := position[w.Hosts[rank]]
		if !known {
			i, groups = len(groups), append(groups, nil)
			position[w.Hosts[rank]] = i
		}
		groups[i] = append(groups[i], rank)
	}
	return groups
}

// place gives the rank of each instance: one per slot if instances is 0, and
// otherwise spread evenly over hosts, then ranks. It is empty if no rank of
// the world is allowed. The same declaration always gets the same places,
// which is what lets a local stream stay in its rank.
func (w World) place(instances int, allowed topology.Ranks) []int {
	ranks := w.ranksIn(allowed)
	if instances == 0 || len(ranks) == 0 {
		places := slices.Grow([]int(nil), len(ranks))
		for _, rank := range ranks {
			for range w.Slots[rank] {
				places = append(places, rank)
			}
		}
		return places
	}
	slots := w.interleave(ranks)
	places := make([]int, instances)
	for i := range places {
		places[i] = slots[i%len(slots)]
	}
	return places
}

// interleave lists the slots of some ranks so that every prefix is spread as
// evenly as it can be.
func (w World) interleave(ranks []int) []int {
	type slot struct{ level, turn, rank int }
	var slots []slot
	onHost := map[string]int{}
	for _, rank := range ranks {
		for level := range w.Slots[rank] {
			slots = append(slots, slot{level, onHost[w.Hosts[rank]], rank})
		}
		onHost[w.Hosts[rank]]++
	}
	slices.SortStableFunc(slots, func(a, b slot) int {
		if a.level != b.level {
			return a.level - b.level
		}
		return a.turn - b.turn
	})
	order := make([]int, len(slots))
	for i, s := range slots {
		order[i] = s.rank
	}
	return order
}

// pairs says whether a producer and a consumer are different ranks of one
// host, and names the hosts of a pair that is on two.
func (w World) pairs(producers, consumers []int) (near bool, far []string) {
	from := map[string][]int{} // up to two different ranks for each host
	for _, rank := range producers {
		if on := from[w.Hosts[rank]]; len(on) < 2 && !slices.Contains(on, rank) {
			from[w.Hosts[rank]] = append(on, rank)
		}
	}
	for _, rank := range consumers {
		host := w.Hosts[rank]
		near = near || slices.ContainsFunc(from[host], func(r int) bool { return r != rank })
		if far == nil && (len(from) > 1 || from[host] == nil) {
			other := slices.IndexFunc(producers, func(r int) bool { return w.Hosts[r] != host })
			far = []string{w.Hosts[producers[other]], host}
		}
	}
	return near, far
}

package plan

import (
	"fmt"
	"slices"

	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
)

// place gives the rank of each instance: one per slot if instances is 0, and
// otherwise spread evenly over hosts, then ranks. It is empty if no rank of
// the world is allowed. The same declaration always gets the same places,
// which is what lets a local stream stay in its rank.
func (w World) place(instances int, allowed topology.Ranks) []int {
	var ranks []int
	for rank := range w.Hosts {
		if !w.Launched || allowed.Contains(rank) {
			ranks = append(ranks, rank)
		}
	}
	if instances == 0 || len(ranks) == 0 {
		var places []int
		for _, rank := range ranks {
			places = append(places, slices.Repeat([]int{rank}, w.Slots[rank])...)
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

// chooseTransports settles how a link travels within a host and between two.
func (p *Plan) chooseTransports(l *Link) error {
	if l.Policy.Spread == streams.Local || p.Stored(l) {
		return nil
	}
	near, far := p.World.pairs(l.Producers, l.Consumers)
	name := l.stream.Transport
	if near {
		if l.Near = name; name == "auto" {
			l.Near = "shm"
		}
	}
	if far == nil {
		return nil
	}
	if l.Far = name; name == "auto" {
		l.Far = "mpi"
		return nil
	}
	entry, err := streams.Transports.Lookup(name)
	if err != nil {
		return err
	}
	if transport, _ := entry.Build(nil); transport.SameHost {
		return fmt.Errorf("%s: transport %q works within one host, but this stream would go from %s to %s (use \"auto\", or keep both ends on one host with ranks)",
			l.stream.Place, name, far[0], far[1])
	}
	return nil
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

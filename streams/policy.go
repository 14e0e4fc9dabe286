package streams

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// A Spread is the way that a policy shares a stream among its consumers. It
// is what the job's checks go by when they ask if routing changes the answer.
type Spread int

// The spreads.
const (
	Scattered Spread = iota // the policy's Route picks a part for each record
	ByKey                   // the same, and equal keys get the same part from every producer
	Local                   // instance i feeds instance i
	OnDemand                // each frame goes to a consumer that has room for it
	Broadcast               // every consumer gets every record
	Ranged                  // consumer i gets records that sort before those of consumer i+1
)

// A Policy routes the records of a stream to parts, which stand for the
// instances of its consumer.
type Policy struct {
	Spread Spread
	// Route starts the routing of one producer among so many parts.
	// Scattered and ByKey need it; the engine does the other spreads itself.
	Route func(producer, parts int) Router
}

// A Router sets part[i] for every record i of a batch, to a number from 0 to
// parts-1. It is called from one goroutine.
type Router func(b *Batch, part []int)

// Policies holds what a stream's policy key may name.
var Policies = NewRegistry[Policy]("policy")

func init() {
	for _, p := range []struct {
		name, doc string
		policy    Policy
	}{
		{"local", "Each instance feeds the consumer's instance of the same number.", Policy{Spread: Local}},
		{"round-robin", "Records are dealt out in turn.", Policy{Scattered, roundRobin}},
		{"on-demand", "Records go to whichever instance has room for more.", Policy{Spread: OnDemand}},
		{"broadcast", "Every instance gets every record.", Policy{Spread: Broadcast}},
		{"labeled", "Records with the same key go to the same instance.", Policy{ByKey, labeled}},
		{"range", "Each instance gets one range of the order, balanced by a sample of all records.", Policy{Spread: Ranged}},
	} {
		Register(Policies, p.name, p.doc, struct{}{}, func(struct{}) (Policy, error) { return p.policy, nil })
	}
}

func roundRobin(producer, parts int) Router {
	next := producer % parts // so that short streams do not all land on part 0
	return func(_ *Batch, part []int) {
		for i := range part {
			part[i] = next
			if next++; next == parts {
				next = 0
			}
		}
	}
}

// labeled must never change its hash: stored streams are partitioned by it.
func labeled(_, parts int) Router {
	return func(b *Batch, part []int) {
		data, keys := b.Keys()
		for i, key := range keys {
			p, _ := bits.Mul64(xxh3.Hash(data[key.Start:key.End]), uint64(parts))
			part[i] = int(p)
		}
	}
}

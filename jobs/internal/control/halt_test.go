package control

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		name          string
		sum           Ballot
		phase, stream State
	}{
		{"a producer is left", Ballot{Busy: 1, Streams: []Tally{{Producing: 1, Listening: 1, Sent: 3, Received: 3}}}, 0, 0},
		{"a frame is under way", Ballot{Busy: 1, Streams: []Tally{{Listening: 1, Sent: 3, Received: 2}}}, Arriving, 0},
		{"all has arrived", Ballot{Busy: 1, Streams: []Tally{{Listening: 1, Sent: 3, Received: 3}}}, 0, Ended},
		{"nothing was sent", Ballot{Busy: 1, Streams: []Tally{{Listening: 1}}}, 0, Ended},
		{"nobody listens", Ballot{Busy: 1, Streams: []Tally{{Producing: 2}}}, 0, Unwanted},
		{"all are done", Ballot{Streams: []Tally{Settled}}, Ended, 0},
		{"a failure ends no stream", Ballot{Failed: 1, Streams: []Tally{{Listening: 1}}}, Failed, 0},
		{"a drain", Ballot{Busy: 2, Draining: 1, Streams: []Tally{Settled}}, Draining, 0},
	} {
		if v := Decide(ballotOf(c.sum.vector())); v.Phase() != c.phase || v.Stream(0) != c.stream {
			t.Errorf("%s: phase %b and stream %b, want %b and %b", c.name, v.Phase(), v.Stream(0), c.phase, c.stream)
		}
	}
}

// A model is a pipeline of streams on some ranks. Each rank's producer of a
// stream sends its frames, and votes once it has seen the stream before it end.
type model struct {
	*rand.Rand
	ranks  []*modelRank
	flying [][]int // by stream: the rank that each frame is on its way to
	sum    Ballot
	cast   int
}

type modelRank struct {
	toSend  []int
	tallies []Tally
	ended   []bool

	ballot  []int64 // as far as it has been read: the counters move meanwhile
	voted   bool
	verdict Verdict // under way to this rank
}

func newModel(seed uint64) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0))}
	m.flying = make([][]int, 1+m.IntN(3))
	for range 1 + m.IntN(5) {
		r := &modelRank{ended: make([]bool, len(m.flying))}
		for range m.flying {
			producing := m.IntN(2)
			r.toSend = append(r.toSend, producing*m.IntN(6))
			r.tallies = append(r.tallies, Tally{Producing: int64(producing), Listening: 1})
		}
		m.ranks = append(m.ranks, r)
	}
	return m
}

func (m *model) move(r *modelRank, s int) {
	switch n := len(m.flying[s]); {
	case n > 0 && m.IntN(3) == 0:
		i := m.IntN(n)
		m.ranks[m.flying[s][i]].tallies[s].Received++
		m.flying[s] = slices.Delete(m.flying[s], i, i+1)
	case r.toSend[s] > 0:
		r.toSend[s]--
		r.tallies[s].Sent++
		m.flying[s] = append(m.flying[s], m.IntN(len(m.ranks)))
	case s == 0 || r.ended[s-1]:
		r.tallies[s].Producing = 0
	}
}

// vote takes a rank one step through a round, and returns a verdict if that
// completes one.
func (m *model) vote(r *modelRank) Verdict {
	switch n := len(r.ballot); {
	case r.verdict != nil:
		for s := range r.ended {
			r.ended[s] = r.ended[s] || r.verdict.Stream(s)&Ended != 0
		}
		r.ballot, r.voted, r.verdict = nil, false, nil
	case n < 3*len(r.tallies):
		t := r.tallies[n/3]
		r.ballot = append(r.ballot, [...]int64{t.Producing, t.Sent, t.Received}[n%3])
	case !r.voted:
		r.voted = true
		return m.count(r.ballot)
	}
	return nil
}

func (m *model) count(ballot []int64) Verdict {
	if m.cast == 0 {
		m.sum = Ballot{Busy: 1, Streams: make([]Tally, len(m.flying))}
	}
	for s := range m.sum.Streams {
		t := &m.sum.Streams[s]
		t.Producing, t.Sent, t.Received, t.Listening = t.Producing+ballot[3*s], t.Sent+ballot[3*s+1], t.Received+ballot[3*s+2], 1
	}
	if m.cast = (m.cast + 1) % len(m.ranks); m.cast > 0 {
		return nil
	}
	v := Decide(m.sum)
	for _, r := range m.ranks {
		r.verdict = v
	}
	return v
}

func (m *model) over(s int) bool {
	return len(m.flying[s]) == 0 && !slices.ContainsFunc(m.ranks, func(r *modelRank) bool { return r.tallies[s].Producing > 0 })
}

func TestHaltRuleAgainstRandomSchedules(t *testing.T) {
	for seed := range uint64(3000) {
		m := newModel(seed)
		eagerness := 1 + m.IntN(9) // of the rounds, against the data
		unfinished := func(r *modelRank) bool { return slices.Contains(r.ended, false) }
		for step := 0; slices.ContainsFunc(m.ranks, unfinished); step++ {
			if step > 100_000 {
				t.Fatalf("seed %d: the streams never end", seed)
			}
			r := m.ranks[m.IntN(len(m.ranks))]
			if m.IntN(10) >= eagerness {
				m.move(r, m.IntN(len(m.flying)))
				continue
			}
			v := m.vote(r)
			for s := range m.flying {
				if v != nil && v.Stream(s)&Ended != 0 && !m.over(s) {
					t.Fatalf("seed %d: stream %d was ended early, on %+v", seed, s, m.sum.Streams[s])
				}
			}
		}
	}
}

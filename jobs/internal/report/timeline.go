package report

import "time"

const (
	firstWidth  = 25 * time.Millisecond
	mostBuckets = 160
)

// A Timeline says what a run was doing when. Its buckets double in width
// whenever there would be too many.
type Timeline struct {
	Width   time.Duration
	Buckets []Bucket

	at     time.Duration // of the last sample
	totals map[Row]float64
}

// A Bucket is one stretch of time.
type Bucket struct {
	Seconds map[Row]float32 // summed over instances
	Memory  int64           // the most that a rank had resident
}

// A Row is a step of a chain, or one of the two ways in which the chain waits.
type Row struct{ Chain, Step int }

const (
	starvedRow = -1
	blockedRow = -2
)

// Sample notes a rank's times so far. What is new since the last sample is
// spread evenly over the time between the two.
func (t *Timeline) Sample(at time.Duration, instances []Instance, memory int64) {
	if at <= t.at {
		return
	}
	totals := map[Row]float64{}
	for _, in := range instances {
		totals[Row{in.Chain, starvedRow}] += in.Starved
		totals[Row{in.Chain, blockedRow}] += in.blocked()
		for i, s := range in.Steps {
			totals[Row{in.Chain, i}] += s.Busy
		}
	}
	for t.Width = max(t.Width, firstWidth); at > t.Width*mostBuckets; {
		t.widen()
	}
	for from := t.at; from < at; {
		i := from / t.Width
		to, b := min((i+1)*t.Width, at), t.bucket(int(i))
		for row, total := range totals {
			if fresh := total - t.totals[row]; fresh > 0 {
				b.Seconds[row] += float32(fresh * float64(to-from) / float64(at-t.at))
			}
		}
		b.Memory, from = max(b.Memory, memory), to
	}
	t.at, t.totals = at, totals
}

// Next is how long to wait for the next sample. Only a run's first moments are
// sampled often, since that is what an idle rank's time goes on.
func (t *Timeline) Next() time.Duration {
	return min(max(t.Width, firstWidth, min(t.at/16, time.Second/2)), 5*time.Second)
}

func (t *Timeline) bucket(i int) *Bucket {
	for len(t.Buckets) <= i {
		t.Buckets = append(t.Buckets, Bucket{Seconds: map[Row]float32{}})
	}
	return &t.Buckets[i]
}

func (t *Timeline) widen() {
	narrow := *t
	t.Width, t.Buckets = 2*t.Width, nil
	t.add(narrow)
}

func (t *Timeline) add(other Timeline) {
	for t.Width = max(t.Width, firstWidth); t.Width < other.Width; {
		t.widen()
	}
	for i, from := range other.Buckets {
		to := t.bucket(i / int(t.Width/other.Width))
		to.Memory = max(to.Memory, from.Memory)
		for row, seconds := range from.Seconds {
			to.Seconds[row] += seconds
		}
	}
}

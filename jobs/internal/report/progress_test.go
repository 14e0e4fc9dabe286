package report

import (
	"strings"
	"testing"
	"time"
)

func TestADayInALog(t *testing.T) {
	p := &Progress{Total: 100_000 << 20, Limit: 24 * time.Hour}
	var lines, warnings []string
	for s := int64(1); s <= 24*3600; s++ {
		p.Note(Moment{Elapsed: time.Duration(s) * time.Second, Bytes: s << 20})
		if line := p.Line(); line != "" {
			lines = append(lines, line)
		}
		if warning := p.Warning(); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	if want := "after 10s: 0%, 10 MiB of 97.7 GiB, 1 MiB/s, 27h46m left to read"; lines[0] != want || len(lines) > 80 {
		t.Errorf("%d lines, from %q; want a few, from %q", len(lines), lines[0], want)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "--checkpoint") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestTheBar(t *testing.T) {
	p := &Progress{Total: 1000, Limit: time.Hour}
	p.Note(Moment{Elapsed: 1000 * time.Second, Bytes: 250, Reused: 500})
	if got, want := p.Bar(80), "[===============     ] 16m40s  75%, 750 B of 1000 B, 0 B/s, 16m40s left to read"; got != want || p.Warning() != "" {
		t.Errorf("got %q, want %q and no warning", got, want)
	}
	p.Note(Moment{Elapsed: 1001 * time.Second, Bytes: 500, Reused: 500, Working: []string{"sort"}})
	if got := p.Bar(80); !strings.Contains(got, "all 1000 B read; still running: sort") || len(p.Bar(20)) != 19 {
		t.Errorf("got %q and %q", got, p.Bar(20))
	}
}

func TestATimelineStaysSmallAndLosesNothing(t *testing.T) {
	var long, short, sum Timeline
	for at := time.Duration(0); at < 24*time.Hour; at += long.Next() {
		long.Sample(at, []Instance{{Starved: at.Seconds()}}, 1)
	}
	short.Sample(time.Second, []Instance{{Starved: 1}}, 2)
	sum.add(short)
	sum.add(long)
	total := 0.0
	for _, b := range sum.Buckets {
		total += float64(b.Seconds[Row{0, starvedRow}])
	}
	if off := total - long.at.Seconds() - 1; len(sum.Buckets) > mostBuckets || off*off > 0.25 || sum.Buckets[0].Memory != 2 {
		t.Errorf("%d buckets, off by %v s", len(sum.Buckets), off)
	}
}

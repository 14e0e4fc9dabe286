package checkpoint

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func anywhere(_, to int64) int64 { return to }

func TestAScheduleFillsExactlyTheGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var done []*Unit
		var covered []int
		for _, length := range rapid.SliceOfN(rapid.IntRange(1, 900), 1, 12).Draw(t, "lengths") {
			from, times := len(covered), rapid.IntRange(0, 1).Draw(t, "done")
			if covered = append(covered, slices.Repeat([]int{times}, length)...); times == 1 {
				done = append(done, &Unit{Span: Span{int64(from), int64(len(covered))}})
			}
		}
		s := NewSchedule(int64(len(covered)), done, rapid.IntRange(1, 9).Draw(t, "workers"), anywhere)
		for span, ok := s.Next(); ok; span, ok = s.Next() {
			for i := span.From; i < span.To; i++ {
				covered[i]++
			}
			s.Took(&Unit{Span: span, Seconds: rapid.Float64Range(0, 2).Draw(t, "seconds")}, time.Second)
		}
		if slices.Min(covered) != 1 || slices.Max(covered) != 1 || s.Left() != 0 {
			t.Fatalf("points are covered from %d to %d times, and %d are left", slices.Min(covered), slices.Max(covered), s.Left())
		}
	})
}

// A slot works at a steady speed, by a clock of the test's own.
func TestAKillCostsATenthOfTheTimeSoFarAndAtMostAMinute(t *testing.T) {
	const axis, overhead = 1 << 36, 0.05
	for _, total := range []float64{60, 3600, 30 * 3600} {
		s, now, units := NewSchedule(axis, nil, 1, anywhere), 0.0, 0.0
		for span, ok := s.Next(); ok; span, ok = s.Next() {
			took := overhead + total*float64(span.To-span.From)/axis
			if took > min(max(now/10, 2), 60)+overhead {
				t.Fatalf("after %.1f of %.0f s a unit takes %.1f s", now, total, took)
			}
			now, units = now+took, units+1
			s.Took(&Unit{Span: span, Seconds: took}, UnitTime(time.Duration(now*float64(time.Second))))
		}
		if units*overhead > total/20 {
			t.Errorf("%.0f units are too many for %.0f s", units, total)
		}
	}
}

func TestAUnitReplacesThoseThatItOverlaps(t *testing.T) {
	var s, again State
	for i, u := range []Unit{{Stage: 1, Span: Span{0, 9}}, {Span: Span{6, 9}}, {Span: Span{0, 2}}, {Span: Span{2, 4}}, {Span: Span{4, 6}}, {Span: Span{3, 6}}} {
		u.ID = fmt.Sprint(i)
		s.apply(&Entry{Unit: &u})
	}
	s.apply(&Entry{Bad: []Bad{{}}})
	s.apply(&Entry{Unit: &Unit{ID: "6", Stage: 2, Span: Span{0, 1}, BadBefore: 1}})
	s.apply(&Entry{Unit: &Unit{ID: "its bad record is lost", Stage: 2, Span: Span{1, 2}, BadBefore: 2}})
	for _, e := range s.entries() {
		again.apply(&e)
	}
	var ids string
	for _, u := range again.Units {
		ids += u.ID
	}
	if ids != "25106" {
		t.Errorf("the units are %s", ids)
	}
}

func open(t *testing.T, dir string) (*Store, error) {
	s, err := Open(t.Context(), dir, func(warning string) { t.Error(warning) }, func(error) {})
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func begin(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := open(t, dir)
	check(t, err)
	check(t, s.Begin(&Header{}))
	return s
}

func TestAJournalCutAnywhereKeepsItsWholeLines(t *testing.T) {
	s := begin(t, t.TempDir())
	for i := range int64(2) {
		check(t, s.Record(Entry{Unit: &Unit{Span: Span{i, i + 1}}}))
	}
	s.Close()
	name := filepath.Join(s.Dir, s.Epoch, journalName)
	text, err := os.ReadFile(name)
	check(t, err)
	for n := len(text); n >= 0; n-- {
		check(t, os.Truncate(name, int64(n)))
		var state State
		damaged, err := readLines(name, state.apply)
		if want := strings.Count(string(text[:n]), "}}\n") - 1; err != nil || damaged || len(state.Units) != max(want, 0) {
			t.Fatalf("cut at %d: %d units, damaged %t, %v", n, len(state.Units), damaged, err)
		}
	}
}

func TestAnotherFormatIsRefusedAndLeftAlone(t *testing.T) {
	s := begin(t, t.TempDir())
	s.Close()
	const body = "99 {}"
	check(t, os.WriteFile(filepath.Join(s.Dir, s.Epoch, journalName), fmt.Appendf(nil, "%08x %s\n", crc32.Checksum([]byte(body), castagnoli), body), 0o666))
	for range 2 {
		_, err := open(t, s.Dir)
		wantError(t, err, "has format 99")
	}
}

// abandon stops the renewals, and leaves a lease as another process would have.
func abandon(t *testing.T, s *Store, h holder) {
	s.lease.stop <- struct{}{}
	data, _ := json.Marshal(h)
	check(t, os.WriteFile(filepath.Join(s.Dir, s.Epoch, leaseName), data, 0o666))
}

func TestOnlyAHolderThatMayLiveIsWaitedFor(t *testing.T) {
	t.Parallel()
	me := holder{Space: processSpace(), PID: os.Getpid(), Start: startOf(os.Getpid())}
	for h, gone := range map[holder]bool{
		me: false, {Released: true}: true,
		{Space: me.Space, PID: me.PID, Start: "1"}:       true, // its id has been given to another
		{Space: "another host", PID: me.PID, Start: "1"}: false,
	} {
		if h.gone() != gone {
			t.Errorf("%+v: gone is not %t", h, gone)
		}
	}
	s := begin(t, t.TempDir())
	_, err := open(t, s.Dir)
	wantError(t, err, "another run is using it")
	abandon(t, s, holder{Space: "another host"})
	begin(t, s.Dir) // once the lease has expired
}

func TestARunThatWasTakenOverChangesNothing(t *testing.T) {
	old := begin(t, t.TempDir())
	wantPowerless := func(why string) {
		t.Helper()
		wantError(t, old.Record(Entry{Unit: &Unit{}}), why)
		wantError(t, old.Finish(&Note{}), why)
	}
	abandon(t, old, holder{Released: true})
	between, err := open(t, old.Dir)
	check(t, err)
	abandon(t, between, holder{Released: true})
	next := begin(t, old.Dir)
	wantError(t, between.Begin(&Header{}), "has taken over the")
	between.Close() // which leaves a gap in the numbers
	wantPowerless("has taken over the")

	check(t, next.Finish(&Note{}))
	fresh := begin(t, old.Dir)
	if fresh.Epoch != old.Epoch {
		t.Fatal("the number did not come round again")
	}
	wantPowerless("has been removed")
	old.Close()
	_, err = open(t, old.Dir)
	wantError(t, err, "another run is using it")
}

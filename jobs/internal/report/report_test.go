package report

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func twoRanks() *Stats {
	s := New()
	s.Ranks, s.Hosts, s.Seconds, s.HaltRounds = 2, 1, 1.94, 14
	s.Add(&Stats{UnitsTotal: 2, RecordsRead: 1000, RecordsWritten: 1, PeakMemory: 30 << 20,
		Filters:  map[string]Filter{"split": {2, 1000, 5000}},
		Streams:  map[string]Stream{"pairs": {800, map[string]int64{"memory": 10, "mpi": 20}}},
		Counters: map[string]int64{"zeros": 1, "balance": -100_000}})
	s.Add(&Stats{UnitsTotal: 3, RecordsRead: 200, SpilledBytes: 2 << 20, PeakMemory: 20 << 20,
		Filters:  map[string]Filter{"split": {0, 200, 400}},
		Streams:  map[string]Stream{"pairs": {100, map[string]int64{"mpi": 5, "own": 7}}},
		Counters: map[string]int64{"zeros": 2}})
	return s
}

func TestTheFileKeepsItsPromisedFields(t *testing.T) {
	const promised = `{"ranks": 2, "hosts": 1, "seconds": 1.94, "halt_rounds": 14, "units_total": 5, "units_reused": 0,
		"records_read": 1200, "records_written": 1, "records_skipped": 0, "spilled_bytes": 2097152, "peak_memory_bytes": 31457280,
		"filters": {"split": {"instances": 2, "records_in": 1200, "records_out": 5400}},
		"streams": {"pairs": {"records": 900, "bytes": {"memory": 10, "mpi": 25, "tcp": 0, "shm": 0, "own": 7}}},
		"counters": {"zeros": 3, "balance": -100000}}`
	path := filepath.Join(t.TempDir(), "stats.json")
	if err := twoRanks().WriteFile(path); err != nil {
		t.Fatal(err)
	}
	written, err := os.ReadFile(path)
	var got, want map[string]any
	if err != nil || json.Unmarshal(written, &got) != nil || json.Unmarshal([]byte(promised), &want) != nil {
		t.Fatalf("cannot read %s: %v", written, err)
	}
	for field := range want {
		if diff := cmp.Diff(want[field], got[field]); diff != "" {
			t.Errorf("%s: %s", field, diff)
		}
	}
}

func TestSummary(t *testing.T) {
	const want = `done in 1.9 s on 2 ranks: read 1,200 records, wrote 1 to a, b
  peak memory of a rank: 30 MiB
  spilled to disk: 2 MiB
  balance: -100,000
  zeros: 3`
	if diff := cmp.Diff(want, twoRanks().Summary([]string{"a", "b"})); diff != "" {
		t.Error(diff)
	}
}

func TestCount(t *testing.T) {
	for n, want := range map[int]string{0: "0 ranks", 1: "1 rank", 999: "999 ranks", 1000: "1,000 ranks", 123456789: "123,456,789 ranks"} {
		if got := Count(n, "rank"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

package main

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
)

const (
	tableHead = "| workload | watershed | against | result | target | holds | peak of a rank |\n" +
		"| --- | --- | --- | --- | --- | --- | --- |\n"
	tableStart = "<!-- results: start -->\n"
	tableEnd   = "<!-- results: end -->\n"
	mib        = 1 << 20
)

type row struct {
	what, ours, against, result, target, verdict string
	peak                                         int64
}

func (r row) String() string {
	peak := ""
	if r.peak > 0 {
		peak = fmt.Sprintf("%.0f MiB", float64(r.peak)/mib)
	}
	cells := []string{r.what, r.ours, r.against, r.result, r.target, r.verdict, peak}
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func table(rows []row) string {
	var text strings.Builder
	text.WriteString(tableHead)
	for _, r := range rows {
		text.WriteString(r.String())
	}
	return text.String()
}

// A target is a bound on a figure. The zero target asks for nothing.
type target struct {
	relation string
	bound    float64
}

func atLeast(x float64) target { return target{"≥", x} }
func atMost(x float64) target  { return target{"≤", x} }

// judged fills in a row's figure, and whether it meets its target.
func (r row) judged(figure float64, unit string, t target) row {
	r.result = digits(figure) + unit
	if t == (target{}) {
		return r
	}
	r.target, r.verdict = fmt.Sprintf("%s %.3g", t.relation, t.bound), "**no**"
	if t.relation == "≥" && figure >= t.bound || t.relation == "≤" && figure <= t.bound {
		r.verdict = "yes"
	}
	return r
}

// lessLaunch judges the ratio of two times from which a launch was taken away.
// If the launch alone took longer, the ratio means nothing.
func (r row) lessLaunch(ours, other float64, t target) row {
	r = r.judged(ours/other, "× the time", t)
	if ours <= 0 || other <= 0 {
		r.result, r.verdict = "lost in the launch", "unknown"
	}
	return r
}

// digits gives about three of them, and never an exponent.
func digits(x float64) string {
	places := 2
	if size := math.Abs(x); size >= 100 {
		places = 0
	} else if size >= 10 {
		places = 1
	}
	return strconv.FormatFloat(x, 'f', places, 64)
}

func seconds(s float64) string { return digits(s) + " s" }

// alone starts a row about one entrant, and beside one about two.
func alone(what string, ours *entrant) row {
	return row{what: what, ours: seconds(ours.median()), peak: ours.peak}
}

func beside(what string, ours, other *entrant) row {
	r := alone(what, ours)
	r.against = other.name + ": " + seconds(other.median())
	if other.peer {
		r.against += fmt.Sprintf(", %.0f MiB", float64(other.peak)/mib)
	}
	return r
}

// add prints a row at once.
func (b *bench) add(r row) {
	b.rows = append(b.rows, r)
	fmt.Print(r)
}

// faster adds how many times as fast as a peer watershed was, if the peer ran.
func (b *bench) faster(what string, ours, peer *entrant, t target) {
	if !peer.out {
		b.add(beside(what, ours, peer).judged(peer.median()/ours.median(), "× as fast", t))
	}
}

// longer adds how many times as long as another command watershed took.
func (b *bench) longer(what string, ours, other *entrant, t target) {
	if !other.out {
		b.add(beside(what, ours, other).judged(ours.median()/other.median(), "× the time", t))
	}
}

func (b *bench) resident(what string, ours *entrant, limitMiB float64) {
	b.add(row{what: what + ": memory", peak: ours.peak}.judged(float64(ours.peak)/mib, " MiB", atMost(limitMiB)))
}

// pageWith gives the text of a page with other results in its marked place.
func pageWith(path, results string) (string, error) {
	page, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	before, rest, _ := strings.Cut(string(page), tableStart)
	_, after, found := strings.Cut(rest, tableEnd)
	if !found {
		return "", fmt.Errorf("%s has no place for the table: it needs the lines %q and %q", path, tableStart, tableEnd)
	}
	return before + tableStart + "\n" + results + "\n" + tableEnd + after, nil
}

package plan

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
)

// WriteText describes the plan for a person.
func (p *Plan) WriteText(w io.Writer) error {
	var b strings.Builder
	slots := 0
	for _, n := range p.World.Slots {
		slots += n
	}
	fmt.Fprintf(&b, "%s on %s, %s, %s of memory a rank\n\n", report.Count(len(p.World.Hosts), "rank"),
		report.Count(p.World.HostCount(), "host"), report.Count(slots, "slot"), streams.Size(slices.Min(p.World.Memory)))

	b.WriteString("filter\tuse\tinstances\tranks\tmemory each\n")
	for _, f := range p.Job.Filters {
		placed, memory := p.Filters[f.Name], "-"
		if f.Spec.Holds {
			memory = streams.Size(placed.Node.Memory).String()
		}
		fmt.Fprintf(&b, "%s\t%s\t%d\t%s\t%s\n", f.Name, f.Use, len(placed.Chain.Ranks), RankList(placed.Chain.Ranks), memory)
	}
	b.WriteString("\nstream\tfrom\tto\tpolicy\tcarried by\tthrough\n")
	for _, s := range p.Job.Streams {
		from, to := ends(s)
		fmt.Fprintf(&b, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, from, to, s.PolicyName, p.carrier(s), p.stack(s))
	}
	b.WriteString("\nchain\tinstances\tfused nodes\n")
	for i, c := range p.Chains {
		var nodes []string
		for _, n := range c.Nodes {
			nodes = append(nodes, n.Label)
		}
		fmt.Fprintf(&b, "%d\t%d\t%s\n", i+1, len(c.Ranks), strings.Join(nodes, ", "))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, b.String()); err != nil {
		return err
	}
	return table.Flush()
}

// HostCount is the number of different hosts.
func (w World) HostCount() int {
	return len(slices.Compact(slices.Sorted(slices.Values(w.Hosts))))
}

// RankList writes ranks as a job file does.
func RankList(ranks []int) string {
	var ranges topology.Ranks
	for _, rank := range slices.Sorted(slices.Values(ranks)) {
		if last := len(ranges) - 1; last >= 0 && rank <= ranges[last].Last+1 {
			ranges[last].Last = rank
		} else {
			ranges = append(ranges, topology.RankRange{First: rank, Last: rank})
		}
	}
	return ranges.String()
}

func ends(s *topology.Stream) (from, to string) {
	if s.Read != nil {
		from = "read " + s.Read.Patterns[0]
		if more := len(s.Read.Patterns) - 1; more > 0 {
			from += fmt.Sprintf(" and %d more", more)
		}
	} else if from = s.From.Filter.Name; len(s.From.Filter.Spec.Out) > 1 {
		from += "." + s.From.Filter.Spec.Out[s.From.Port]
	}
	if s.Write != nil {
		to = "write " + s.Write.Path
	} else if to = s.To.Filter.Name; len(s.To.Filter.Spec.In) > 1 {
		to += "." + s.To.Filter.Spec.In[s.To.Port].Name
	}
	return from, to
}

func (p *Plan) carrier(s *topology.Stream) string {
	links := p.Streams[s.Name].Links
	if len(links) == 0 {
		return "direct calls"
	}
	l := links[len(links)-1]
	if p.Stored(l) {
		return "the checkpoint"
	}
	by := exchange.Memory
	switch {
	case l.Near != "" && l.Far != "" && l.Near != l.Far:
		by = l.Near + " within a host, " + l.Far + " between"
	case l.Near != "":
		by = l.Near
	case l.Far != "":
		by = l.Far
	}
	return fmt.Sprintf("%s (%s frames)", by, streams.Size(l.Frame))
}

// stack lists what a record goes through on a stream.
func (p *Plan) stack(s *topology.Stream) string {
	var steps []string
	for _, e := range s.Encoders {
		steps = append(steps, e.Use)
	}
	if p.Streams[s.Name].Combiner {
		steps = append(steps, s.To.Filter.Use+" (combiner, added)")
	}
	for _, c := range s.Codecs {
		steps = append(steps, c.Name)
	}
	for _, d := range s.Decoders {
		steps = append(steps, d.Use+" (decoder)")
	}
	if len(steps) == 0 {
		return "-"
	}
	return strings.Join(steps, ", ")
}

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

// WriteText describes a layer of the plan for a person.
func (p *Plan) WriteText(w io.Writer, layer Layer) error {
	tables := map[Layer][]string{
		"":             {p.World.describe() + "\n", p.filterTable(true), p.streamTable(true), p.chainTable()},
		TopologyLayer:  {p.filterTable(false), p.streamTable(false)},
		InstancesLayer: {p.World.describe() + "\n", p.filterTable(true), p.chainTable()},
		RanksLayer:     {p.World.describe() + "\n", p.hostTable(), p.linkTable()},
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(tables[layer], "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func (w World) describe() string {
	return fmt.Sprintf("%s on %s, %s, %s of memory a rank", report.Count(len(w.Hosts), "rank"),
		report.Count(w.HostCount(), "host"), report.Count(w.SlotCount(), "slot"), streams.Size(slices.Min(w.Memory)))
}

func row(cells ...string) string { return strings.Join(cells, "\t") + "\n" }

func (p *Plan) filterTable(placed bool) string {
	if !placed {
		table := row("filter", "use")
		for _, f := range p.Job.Filters {
			table += row(f.Name, f.Use)
		}
		return table
	}
	table := row("filter", "use", "instances", "ranks", "memory each")
	for _, f := range p.Job.Filters {
		at, memory := p.Filters[f.Name], "-"
		if f.Spec.Holds {
			memory = streams.Size(at.Node.Memory).String()
		}
		table += row(f.Name, f.Use, fmt.Sprint(len(at.Chain.Ranks)), shortRankList(at.Chain.Ranks), memory)
	}
	return table
}

func (p *Plan) streamTable(placed bool) string {
	line := func(cells ...string) string {
		if !placed {
			cells = slices.Delete(cells, 4, 5)
		}
		return row(cells...)
	}
	table := line("stream", "from", "to", "policy", "carried by", "through")
	for _, s := range p.Job.Streams {
		from, to := ends(s)
		if s.Feedback {
			to += " (feedback)"
		}
		table += line(s.Name, from, to, s.PolicyName, p.carrier(s), p.stack(s, "-"))
	}
	return table
}

func (p *Plan) chainTable() string {
	table := row("chain", "instances", "fused nodes")
	for i, c := range p.Chains {
		var nodes []string
		for _, n := range c.Nodes {
			nodes = append(nodes, n.Label)
		}
		table += row(fmt.Sprint(i+1), fmt.Sprint(len(c.Ranks)), strings.Join(nodes, ", "))
	}
	return table
}

// hostTable has a line for each run of hosts that have as many instances of a chain.
func (p *Plan) hostTable() string {
	table := row("chain", "hosts", "ranks", "instances a host", "runs")
	for i, c := range p.Chains {
		hosts, ranks := p.World.hostsOf(c.Ranks)
		for len(hosts) > 0 {
			n := 1
			for n < len(hosts) && len(ranks[n]) == len(ranks[0]) {
				n++
			}
			table += row(fmt.Sprint(i+1), hostRange(hosts[:n]), shortRankList(slices.Concat(ranks[:n]...)), fmt.Sprint(len(ranks[0])), strings.Join(p.nodeNames(c), ", "))
			hosts, ranks = hosts[n:], ranks[n:]
		}
	}
	return table
}

func (p *Plan) linkTable() string {
	table := row("link", "from chain", "to chain", "carried by")
	for _, l := range p.Links {
		table += row(p.routing(l), fmt.Sprint(l.From.ID+1), fmt.Sprint(l.To.ID+1), p.linkCarrier(l))
	}
	return table
}

// SlotCount is the number of slots of all ranks.
func (w World) SlotCount() (slots int) {
	for _, n := range w.Slots {
		slots += n
	}
	return slots
}

// Keyed says whether the link shares its records out by key.
func (l *Link) Keyed() bool { return keyed(l.Policy.Spread) }

// shortRankList leaves out the middle of a long list.
func shortRankList(ranks []int) string {
	list := strings.Split(RankList(ranks), ",")
	if len(list) > 8 {
		list = append(list[:3], "…", list[len(list)-1])
	}
	return strings.Join(list, ",")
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
	return p.linkCarrier(links[len(links)-1])
}

func (p *Plan) linkCarrier(l *Link) string {
	if p.Stored(l) {
		return p.transports(l)
	}
	return fmt.Sprintf("%s (%s frames)", p.transports(l), streams.Size(l.Frame))
}

func (p *Plan) transports(l *Link) string {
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
	return by
}

// stack lists what a record goes through on a stream.
func (p *Plan) stack(s *topology.Stream, none string) string {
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
		return none
	}
	return strings.Join(steps, ", ")
}

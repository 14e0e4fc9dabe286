package identity

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/journal"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
)

// Names gives each chain a name by which it is known in another state of its job.
// It leaves out streams where it can, since from names one after its consumer.
func Names(g *plan.Graph) (names []string) {
	seen := map[string]int{}
	for _, c := range g.Chains {
		name := g.Title(c)
		seen[name]++
		names = append(names, fmt.Sprint(name, " ", seen[name]))
	}
	return names
}

// Identifies says whether a chain's output may hold the numbers of files, nodes or instances.
func Identifies(p *plan.Plan, job *topology.Job, c *plan.Chain) bool {
	return slices.ContainsFunc(c.Nodes, func(id int) bool {
		step := p.Nodes[id].StepIn(job)
		return step.Spec.Identifies || topology.UsersOwn(filters.Registry, step.Use)
	})
}

// Describe fills in what each chain of a plan depends on, besides its input.
func (j *Job) Describe(p *plan.Plan, chains []journal.Chain) {
	d := describer{Job: j, plan: p, names: Names(&p.Graph), reads: map[string][]string{}, origins: map[int]bool{}}
	d.findParams()
	d.findOrigins()
	for id, c := range p.Chains {
		chain := &chains[id]
		chain.Depends, chain.Program = d.shape(c), journal.Identity{}
		for _, id := range c.Nodes {
			n, into := p.Nodes[id], chain.Depends
			if n.Limits.ByRecord {
				into, chain.Limits = chain.Program, fmt.Sprint(chain.Limits, n.Limits.Limits)
			}
			d.addNode(into, n)
		}
		for _, id := range c.Outputs {
			d.addRouting(chain.Depends, p.Links[id])
		}
	}
}

type describer struct {
	*Job
	plan    *plan.Plan
	names   []string
	reads   map[string][]string // parameters, by nameOf a node whose Spec lists them
	origins map[int]bool        // by node
}

// nameOf differs for all nodes of a chain that have options.
func nameOf(n *plan.Node) string {
	switch n.Kind {
	case plan.Encoder, plan.Decoder:
		return fmt.Sprintf("%s %d of stream %q", n.Kind, n.Step+1, n.Name)
	case plan.Combiner:
		return fmt.Sprintf("filter %q", n.Use)
	}
	return n.Label()
}

// findParams asks each filter which parameters it reads. One that nothing is seen
// to use must be read in some way that does not show, and so counts for all.
func (d describer) findParams() {
	unseen := slices.DeleteFunc(slices.Collect(maps.Keys(d.job.Params)), func(name string) bool { return d.job.Serves[name] })
	for _, n := range d.plan.Nodes {
		if list := n.StepIn(d.job).Spec.Params; list != nil {
			read := list(d.job.Params)
			d.reads[nameOf(n)], unseen = read, slices.DeleteFunc(unseen, func(name string) bool { return slices.Contains(read, name) })
		}
	}
	for name, read := range d.reads {
		d.reads[name] = slices.Concat(read, unseen)
	}
}

func (d describer) addNode(id journal.Identity, n *plan.Node) {
	switch n.Kind {
	case plan.Read:
		read := d.job.Stream(n.Name).Read
		id[fmt.Sprintf("how stream %q is read", n.Name)] = journal.Digest(asJSON(read.Options, read.Splits))
		id[fmt.Sprintf("the columns and types of stream %q", n.Name)] = journal.Digest(asJSON(d.job.Stream(n.Name).Schema, read.Table != nil, read.Fixed))
	case plan.Write:
		s := d.job.Stream(n.Name)
		id[fmt.Sprintf("how stream %q is written", n.Name)] = journal.Digest(asJSON(s.Write.Options, s.Write.Layout, s.Delivers))
	case plan.Combiner:
		d.addStep(id, nameOf(n), d.job.Filter(n.Use).Step)
	case plan.Filter, plan.Encoder, plan.Decoder:
		d.addStep(id, nameOf(n), n.StepIn(d.job))
	}
}

func (d describer) addStep(id journal.Identity, name string, step topology.Step) {
	id["the use of "+name] = strconv.Quote(step.Use)
	id["the columns that reach "+name] = journal.Digest(asJSON(step.Inputs))
	if step.Outputs != nil {
		id["the form of what is wanted of "+name] = journal.Digest(asJSON(step.Outputs))
	}
	for option, value := range step.Options {
		text := fmt.Sprintf("%q", value)
		if len(value) == 1 {
			text = strconv.Quote(value[0])
		}
		id[fmt.Sprintf("%s of %s", option, name)] = text
	}
	addDigests(id, name, step)
	if step.Spec.Files != nil {
		for _, file := range step.Spec.Files(d.job.Params) {
			key := scriptKey + strconv.Quote(file)
			id[key] = d.All[key]
		}
	}
	params, listed := d.reads[name]
	if _, err := filters.Registry.Lookup(step.Use); err != nil || topology.UsersOwn(filters.Registry, step.Use) {
		if addProgram(id); !listed {
			params = slices.Collect(maps.Keys(d.job.Params))
		}
	}
	for _, param := range params {
		if param != "job_dir" {
			id[fmt.Sprintf("parameter %q", param)] = strconv.Quote(d.job.Params[param])
		}
	}
}

func addProgram(id journal.Identity) {
	program, _ := thisProgram() // Of has read it
	id["the Go program"] = program.digest
}

// addRouting adds the code that decides where the records of an output go, and how they rest.
func (d describer) addRouting(id journal.Identity, l *plan.Link) {
	s := d.job.Stream(l.Stream)
	if hasOwnCode(s) {
		addProgram(id)
	}
	if s.To != nil && (l.Spread == streams.Ranged || l.Spread == streams.ByKey && s.To.Filter.Spec.In[s.To.Port].KeyOf != nil) { // the order or the keys are its consumer's
		d.addStep(id, fmt.Sprintf("filter %q", s.To.Filter.Name), s.To.Filter.Step)
	}
}

// shape is the structure of a chain, with positions in place of IDs.
func (d describer) shape(c *plan.Chain) journal.Identity {
	p := d.plan
	instances, steps := []any{c.Fixed, p.ByRecord(c)}, []any{p.StageOf(c.ID).Revised}
	var inputs, outputs, origins []any
	if c.Fixed || p.ReadOf(c) == plan.None {
		instances = append(instances, c.Axis)
	}
	if c.Loop != plan.None {
		steps = append(steps, p.Loops[c.Loop].Supersteps, p.Loops[c.Loop].Free)
	}
	if Identifies(p, d.job, c) {
		steps = append(steps, c.Nodes)
	}
	for i, id := range c.Nodes {
		n := p.Nodes[id]
		steps = append(steps, n.Kind, n.In, n.Merges, n.Single, n.PerFile, n.InLoop, n.Iterates, n.StepIn(d.job).Revised)
		if n.Kind == plan.Rekey {
			steps = append(steps, d.job.Stream(n.Name).KeyFields)
		}
		for port, edges := range n.Out {
			for _, e := range edges {
				if e.Link == plan.None {
					steps = append(steps, port, slices.Index(c.Nodes, e.Node), e.Port, e.Role)
					continue
				}
				l := p.Links[e.Link]
				outputs = append(outputs, i, port, slices.Index(c.Outputs, e.Link), e.Role, d.carriage(l))
				if l.Origins && d.origins[id] {
					origins = append(origins, slices.Index(c.Outputs, e.Link))
				}
			}
		}
	}
	for _, id := range c.Inputs {
		l := p.Links[id]
		from := slices.Index(p.Chains[l.From].Outputs, id)
		inputs = append(inputs, d.names[l.From], from, slices.Index(c.Nodes, l.Node), l.Port, l.After, d.carriage(l))
	}
	digest := func(parts []any) string { return journal.Digest(asJSON(parts...)) }
	return journal.Identity{
		"its number of instances":                         digest(instances),
		"the series of its steps":                         digest(steps),
		"the source or routing of its input":              digest(inputs),
		"the number or routing of its output streams":     digest(outputs),
		"the need for the files and lines of its records": digest(origins),
	}
}

// findOrigins finds the nodes whose records can have any. What a built-in program prints has none.
func (d describer) findOrigins() {
	for _, n := range d.plan.Nodes {
		step := n.StepIn(d.job)
		prints := step.Spec.Program && step.Spec.DropsOrigin && !topology.UsersOwn(filters.Registry, step.Use)
		d.origins[n.ID] = (d.origins[n.ID] || n.Kind == plan.Read || n.InLoop) && !prints
		for _, e := range slices.Concat(n.Out...) {
			if e.Node > n.ID && d.origins[n.ID] {
				d.origins[e.Node] = true
			}
		}
	}
}

// carriage is how a link's records are shared out and stored.
func (d describer) carriage(l *plan.Link) []any {
	s := d.job.Stream(l.Stream)
	parts := []any{l.Spread, l.Role, l.PerFile, l.OneAtATime, l.Dealt, l.Samples == plan.None}
	if l.Spread == s.Policy.Spread && l.Spread != streams.Local { // or else the plan may have put it in
		parts = append(parts, strconv.Quote(s.PolicyID), s.ByFirstField)
	}
	if l.Spread != streams.Broadcast {
		parts = append(parts, d.plan.Chains[l.To].Axis)
	}
	for _, codec := range s.Codecs {
		parts = append(parts, codec.Name, codec.Options)
	}
	return parts
}

func asJSON(values ...any) []byte {
	data, err := json.Marshal(values)
	if err != nil {
		panic(err) // the types are ours, and plain
	}
	return data
}

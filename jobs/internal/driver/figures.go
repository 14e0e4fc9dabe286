package driver

import (
	"maps"
	"sync"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
)

// mostCounters stops a script that makes a counter of every key.
const mostCounters = 1000

type counters struct {
	mu     sync.Mutex
	values map[string]int64
}

func (c *counters) add(name string, n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil {
		c.values = map[string]int64{filters.SpilledBytes: 0}
	}
	if _, known := c.values[name]; !known && len(c.values) > mostCounters {
		name = "other counters"
	}
	c.values[name] += n
}

// take returns the counters, and sets them back to zero.
func (c *counters) take() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := c.values
	c.values = nil
	return values
}

// figures are this rank's part of the statistics.
func (j *job) figures() *report.Stats {
	s := report.New()
	s.UnitsTotal, s.PeakMemory = len(j.units), peakMemory()
	maps.Copy(s.Counters, j.counters.take())
	s.SpilledBytes = s.Counters[filters.SpilledBytes]
	delete(s.Counters, filters.SpilledBytes)

	j.console.update(func() { s.Supersteps = maps.Clone(j.supersteps) })
	for name, f := range j.plan.Filters {
		figures := report.Filter{RecordsIn: f.Node.RecordsIn.Load(), RecordsOut: f.Node.RecordsOut.Load()}
		if j.master() {
			figures.Instances = len(f.Chain.Ranks)
		}
		s.Filters[name] = figures
	}
	for name, stream := range j.plan.Streams {
		bytes := map[string]int64{exchange.Memory: stream.Meter.Bytes.Load()}
		for _, l := range stream.Links {
			for transport, n := range j.hub.Bytes(l.ID) {
				bytes[transport] += n
			}
		}
		s.Streams[name] = report.Stream{Records: stream.Meter.Records.Load(), Bytes: bytes}
	}
	s.RecordsRead, s.RecordsWritten = j.recordsMoved()
	return s
}

package flow

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// A Sample is a number at a time.
type Sample struct {
	Time  time.Time
	Value float64
}

// Windows says how [Window] cuts time. Lengths are whole milliseconds.
type Windows struct {
	Size      time.Duration
	Slide     time.Duration // from one start to the next; by default Size
	Lateness  time.Duration // in a continuous job: how long a window stays open behind the latest time
	Aggregate string        // count (the default), sum, min, max or mean
}

// Window aggregates each key's samples over tumbling or sliding windows. A
// result has the time at which its window starts. In a continuous job it comes
// when that window closes, and samples that come later are only counted.
func Window[K any](s Stream[Pair[K, Sample]], w Windows, options ...Option) Stream[Pair[K, Sample]] {
	f := s.stage.flow
	shared := newCodec[K](f, true)
	from := s.leave(func(in *instance, out *streams.Writer) func(Pair[K, Sample]) {
		keys := shared.fork()
		var key, value []byte
		return func(p Pair[K, Sample]) { // as text, which the window filter reads
			key = streams.AppendEscaped(key[:0], keys.encode(p.Key))
			value = append(strconv.AppendInt(value[:0], p.Value.Time.UnixMilli(), 10), '\t')
			value = strconv.AppendFloat(value, p.Value.Value, 'g', -1, 64)
			in.check(out.Emit(key, value))
		}
	})
	window := &stage{flow: f, name: f.nameOf("window", options), shape: filters.Spec{In: []filters.Port{{Name: "in"}}}, registered: table{
		"use": "window", "time_format": "milliseconds", "size": w.Size.String(), "slide": w.Slide.String(), "lateness": w.Lateness.String(),
	}}
	if w.Aggregate != "" {
		window.registered["aggregate"] = literal(w.Aggregate)
	}
	f.stages = append(f.stages, window)
	window.feed(0, from, options)

	shape := filters.Spec{In: window.shape.In}
	out := newStage(f, f.nameOf(window.name+"-end", nil), shape, func(in *instance, emit func(Pair[K, Sample])) (filters.Filter, error) {
		keys := shared.fork()
		var key []byte
		take := func(r streams.Record) {
			start, _, _ := bytes.Cut(r.Value, []byte{'\t'})
			ms, startErr := strconv.ParseInt(view(start), 10, 64)
			x, err := strconv.ParseFloat(view(r.Value[bytes.LastIndexByte(r.Value, '\t')+1:]), 64)
			if startErr != nil || err != nil {
				in.check(fmt.Errorf("the result %.80q of a window does not fit a Sample", r.Value))
				return
			}
			key = streams.AppendUnescaped(key[:0], r.Key)
			emit(KV(keys.decode(key), Sample{time.UnixMilli(ms).UTC(), x}))
		}
		return filters.Filter{Process: func(_ int, b *streams.Batch) error { return in.each(b, take) }}, nil
	})
	out.stage.feed(0, window.name, nil)
	return out
}

package tcp

import (
	"testing"

	"github.com/watershed-hpc/watershed/streams/streamtest"
)

func TestConformance(t *testing.T) { streamtest.Transport(t, transportWith(defaults)) }
func BenchmarkTCP(b *testing.B)    { streamtest.Benchmark(b, transportWith(defaults)) }

package shm

import (
	"testing"

	"github.com/watershed-hpc/watershed/streams/streamtest"
)

func TestConformance(t *testing.T) { streamtest.Transport(t, transportIn("/dev/shm")) }
func BenchmarkShm(b *testing.B)    { streamtest.Benchmark(b, transportIn("/dev/shm")) }

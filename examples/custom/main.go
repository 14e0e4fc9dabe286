// Custom is watershed with a source, two filters, a policy and a codec of its
// own. It is a module apart, so it can use only what any user can.
//
//	go build && ./custom job.toml
package main

import (
	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/streams"
)

func main() {
	filters.Register("integers", "Emits the whole numbers from 1 up.", integersOptions{}, integers)
	filters.Register("factors", "Emits each prime factor of a number, with the number.", struct{}{}, factors)
	filters.Register("tally", "Gives the count and the sum of each key's values.", struct{}{}, tally)
	streams.Register(streams.Policies, "prefix", "Keys that begin alike go to one instance.", prefixOptions{Length: 2}, prefix)
	streams.Register(streams.Codecs, "checksum", "Guards each frame with a CRC.", struct{}{}, newChecksum)
	jobs.Main()
}

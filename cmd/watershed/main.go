// Command watershed runs a graph of filters and streams on the ranks of an MPI job.
package main

import "github.com/watershed-hpc/watershed/jobs"

func main() { jobs.Main() }

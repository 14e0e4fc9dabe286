// This program is watershed, with the filters of this folder added.
package main

import "github.com/watershed-hpc/watershed/jobs"

func main() {
	jobs.Main()
}

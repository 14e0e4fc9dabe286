package mpi_test

import (
	"fmt"
	"log"

	"github.com/watershed-hpc/watershed/mpi"
)

// Under mpirun the ranks count themselves. With no launcher, MPI is not started.
func Example() {
	if launch, ok := mpi.Launched(); !ok || launch.Size == 1 {
		fmt.Println("ranks: 1")
		return
	}
	world, err := mpi.Start()
	if err != nil {
		log.Fatal(err)
	}
	sum, err := world.Reduce([]int64{1})
	if err != nil {
		world.Abort(1)
	}
	if world.Rank() == 0 {
		fmt.Println("ranks:", sum[0])
	}
	if err := world.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: ranks: 1
}

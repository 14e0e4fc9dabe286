package slurm_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/watershed-hpc/watershed/slurm"
)

func ExampleScript() {
	script, err := slurm.Script(slurm.ScriptOptions{
		Job: "job.toml", Args: []string{"--set", "input=/data/*.gz"},
		Nodes: 4, Time: "2-12", MemoryPerTask: 2 << 30, Partition: "long", Account: "lab-7",
	})
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "#SBATCH") || strings.HasPrefix(line, "set --") {
			fmt.Print(line)
		}
	}
	// Output:
	// #SBATCH --job-name=watershed
	// #SBATCH --nodes=4
	// #SBATCH --ntasks-per-node=8
	// #SBATCH --time=2-12
	// #SBATCH --signal=B:USR1@60
	// #SBATCH --requeue
	// #SBATCH --mem=16384M
	// #SBATCH --partition=long
	// #SBATCH --account=lab-7
	// #SBATCH --open-mode=append
	// set -- job.toml --set 'input=/data/*.gz' "$@"
}

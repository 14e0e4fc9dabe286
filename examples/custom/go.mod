module example.com/custom

go 1.26.0

require github.com/watershed-hpc/watershed v0.0.0

replace github.com/watershed-hpc/watershed => ../..

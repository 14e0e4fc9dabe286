package knn

import "golang.org/x/sys/cpu"

func vectorKernels() (usable []kernelChoice) {
	if cpu.X86.HasAVX512F {
		usable = append(usable, kernelChoice{"avx512", scoreAVX512, 0})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		usable = append(usable, kernelChoice{"avx2", scoreAVX2, 0})
	}
	return usable
}

//go:noescape
func scoreAVX512(tile, group []float32, limits *[groupLen]float32, result *tileResult)

//go:noescape
func scoreAVX2(tile, group []float32, limits *[groupLen]float32, result *tileResult)

func partition(values []float64, pivot float64, low, high []float64) (below, above int) {
	if cpu.X86.HasAVX512F {
		return partitionAVX512(values, pivot, low, high)
	}
	return partitionPortable(values, pivot, low, high)
}

//go:noescape
func partitionAVX512(values []float64, pivot float64, low, high []float64) (below, above int)

//go:build !amd64

package knn

func vectorKernels() []kernelChoice { return nil }

func partition(values []float64, pivot float64, low, high []float64) (below, above int) {
	return partitionPortable(values, pivot, low, high)
}

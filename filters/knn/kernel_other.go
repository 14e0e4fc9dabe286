//go:build !amd64

package knn

func vectorKernels() []kernelChoice { return nil }

//go:build !amd64

package text

func wordKernels() []wordKernel { return []wordKernel{portableKernel} }

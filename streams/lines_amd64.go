package streams

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT {
		findFeeds = findFeedsAVX2
	}
}

//go:noescape
func findFeedsAVX2(out []uint32, data []byte, base uint32) int

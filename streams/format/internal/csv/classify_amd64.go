package csv

import "golang.org/x/sys/cpu"

func classify(blocks []block, data []byte, separator, quote byte) {
	if !cpu.X86.HasAVX2 {
		classifyPortable(blocks, data, separator, quote)
		return
	}
	marks := [6]byte{separator, quote, '\n', '\r', '\t', '\\'}
	classifyAVX2(blocks, data[:64*len(blocks)], &marks)
}

//go:noescape
func classifyAVX2(blocks []block, data []byte, marks *[6]byte)

//go:build !amd64

package csv

func classify(blocks []block, data []byte, separator, quote byte) {
	classifyPortable(blocks, data, separator, quote)
}

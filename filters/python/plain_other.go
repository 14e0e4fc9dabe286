//go:build !amd64

package python

func copyPlain(dst, text []byte) (n int, wide bool) { return copyPlainWords(dst, text) }

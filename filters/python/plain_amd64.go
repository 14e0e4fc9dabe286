package python

// copyPlain is copyPlainWords in blocks of 16 bytes. It takes SSE2, which every amd64 has.
//
//go:noescape
func copyPlain(dst, text []byte) (n int, wide bool)

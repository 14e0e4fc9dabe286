//go:build amd64 || arm64

package table

import "unsafe"

// prefetch starts loading each address into the cache.
//
//go:noescape
func prefetch(addresses []unsafe.Pointer)

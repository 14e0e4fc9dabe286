//go:build !amd64

package flow

import (
	"runtime"
	"unsafe"
)

// prefetch loads from the slots at these places, so that their cache misses overlap.
func prefetch(slots unsafe.Pointer, width uintptr, places []uint64) {
	var sum uint64
	for _, at := range places {
		sum += *(*uint64)(unsafe.Add(slots, uintptr(at)*width))
	}
	runtime.KeepAlive(sum)
}

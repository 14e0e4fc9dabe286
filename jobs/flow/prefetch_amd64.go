package flow

import "unsafe"

// prefetch asks for the first 24 bytes of the slots at these places, and does not wait.
//
//go:noescape
func prefetch(slots unsafe.Pointer, width uintptr, places []uint64)

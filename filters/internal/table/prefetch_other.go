//go:build ppc64le || riscv64 || loong64

package table

import "unsafe"

// Big-endian processors are left out on purpose: see packed.inline.
func prefetch([]unsafe.Pointer) {}

#include "go_asm.h"
#include "textflag.h"

// func locate(w *lookup, data []byte, keys []streams.Span) (listed int)
TEXT ·locate(SB), NOSPLIT, $0-64
	MOVQ w+0(FP), DI
	MOVQ data_base+8(FP), SI
	MOVQ data_len+16(FP), R8
	SUBQ $16, R8                // the last start from which 16 bytes can be read
	MOVQ keys_base+32(FP), R9
	MOVQ keys_len+40(FP), R10
	SHLQ $3, R10
	LEAQ ·shapes(SB), R11
	MOVQ $const_stir, R12
	XORL R13, R13               // listed
	XORL CX, CX                 // eight times the key's index
	JMP  test

	PCALIGN $32

key:
	MOVL (R9)(CX*1), DX
	MOVL 4(R9)(CX*1), BX
	SUBL DX, BX
	CMPL BX, $const_maxInline
	JA   list
	CMPQ DX, R8
	JG   list

	// Pack.
	SHLL $5, BX
	MOVQ (SI)(DX*1), AX
	MOVQ 8(SI)(DX*1), DX
	ANDQ shape_lo(R11)(BX*1), AX
	ANDQ shape_hi(R11)(BX*1), DX
	ORQ  shape_tag(R11)(BX*1), DX
	MOVQ AX, (lookup_keys+packed_lo)(DI)(CX*2)
	MOVQ DX, (lookup_keys+packed_hi)(DI)(CX*2)

	// Hash and scale.
	XORQ       (lookup_seed+seed_lo)(DI), AX
	XORQ       (lookup_seed+seed_hi)(DI), DX
	MULQ       DX
	XORQ       DX, AX
	IMULQ      R12, AX
	SHRQ       $32, AX
	IMULQ      lookup_count(DI), AX
	SHRQ       $32, AX
	IMULQ      lookup_width(DI), AX
	ADDQ       lookup_slots(DI), AX
	PREFETCHT0 (AX)
	MOVQ       AX, lookup_found(DI)(CX*1)

next:
	ADDQ $8, CX

test:
	CMPQ CX, R10
	JB   key
	MOVQ R13, listed+56(FP)
	RET

list:
	MOVL CX, AX
	SHRL $3, AX
	MOVB AX, lookup_listed(DI)(R13*1)
	INCL R13
	JMP  next

// func match(w *lookup, n int) (listed int)
TEXT ·match(SB), NOSPLIT, $0-24
	MOVQ w+0(FP), DI
	MOVQ n+8(FP), R10
	MOVQ lookup_keyAt(DI), R8
	LEAQ lookup_keys(DI), SI
	XORL R13, R13
	XORL CX, CX
	JMP  test

	PCALIGN $32

key:
	MOVQ     lookup_found(DI)(CX*8), AX
	MOVOU    (AX)(R8*1), X0
	MOVOU    (SI), X1
	PCMPEQB  X1, X0
	PMOVMSKB X0, AX
	MOVB     CX, lookup_listed(DI)(R13*1)
	CMPL     AX, $0xffff
	ADCL     $0, R13
	ADDQ     $16, SI
	INCL     CX

test:
	CMPQ CX, R10
	JB   key
	MOVQ R13, listed+16(FP)
	RET

// func prefetch(addresses []unsafe.Pointer)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ addresses_base+0(FP), SI
	MOVQ addresses_len+8(FP), CX
	JMP  test

next:
	MOVQ       (SI), AX
	PREFETCHT0 (AX)
	ADDQ       $8, SI

test:
	DECQ CX
	JGE  next
	RET

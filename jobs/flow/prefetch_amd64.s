#include "textflag.h"

// func prefetch(slots unsafe.Pointer, width uintptr, places []uint64)
TEXT ·prefetch(SB), NOSPLIT, $0-40
	MOVQ slots+0(FP), DI
	MOVQ width+8(FP), DX
	MOVQ places_base+16(FP), SI
	MOVQ places_len+24(FP), CX

next:
	DECQ       CX
	JS         done
	MOVQ       (SI), AX
	IMULQ      DX, AX
	PREFETCHT0 (DI)(AX*1)
	PREFETCHT0 23(DI)(AX*1)
	ADDQ       $8, SI
	JMP        next

done:
	RET

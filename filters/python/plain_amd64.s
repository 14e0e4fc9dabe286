#include "textflag.h"

// func copyPlain(dst, text []byte) (n int, wide bool)
TEXT ·copyPlain(SB), NOSPLIT, $0-57
	MOVQ   dst_base+0(FP), DI
	MOVQ   text_base+24(FP), SI
	MOVQ   text_len+32(FP), CX
	ANDQ   $-16, CX
	MOVL   $0x02020202, AX
	MOVQ   AX, X1
	MOVL   $0x20202020, AX
	MOVQ   AX, X2
	MOVL   $0x5c5c5c5c, AX
	MOVQ   AX, X3
	PSHUFD $0, X1, X1
	PSHUFD $0, X2, X2
	PSHUFD $0, X3, X3
	PXOR   X6, X6 // the bits that any byte has
	XORQ   AX, AX
	JMP    check

block:
	MOVOU    (SI)(AX*1), X0
	MOVOU    X0, (DI)(AX*1)
	POR      X0, X6
	MOVO     X0, X4
	PXOR     X1, X4 // a quote becomes the byte after the control characters
	PMAXUB   X2, X4
	PCMPEQB  X2, X4
	PCMPEQB  X3, X0
	POR      X4, X0
	PMOVMSKB X0, DX
	BSFL     DX, DX
	JNE      stop
	ADDQ     $16, AX

check:
	CMPQ AX, CX
	JNE  block
	XORL DX, DX

stop:
	ADDQ     DX, AX
	MOVQ     AX, n+48(FP)
	PMOVMSKB X6, DX
	TESTL    DX, DX
	SETNE    wide+56(FP)
	RET

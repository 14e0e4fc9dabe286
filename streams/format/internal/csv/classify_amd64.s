#include "textflag.h"

// HALF sets the low 32 bits of seps and stops for the 32 bytes at from.
#define HALF(from, seps, stops) \
	VMOVDQU   from, Y6      \
	VPCMPEQB  Y6, Y0, Y7    \
	VPMOVMSKB Y7, seps      \
	VPCMPEQB  Y6, Y1, Y8    \
	VPCMPEQB  Y6, Y2, Y9    \
	VPOR      Y9, Y8, Y8    \
	VPCMPEQB  Y6, Y3, Y9    \
	VPOR      Y9, Y8, Y8    \
	VPCMPEQB  Y6, Y4, Y9    \
	VPOR      Y9, Y8, Y8    \
	VPCMPEQB  Y6, Y5, Y9    \
	VPOR      Y9, Y8, Y8    \
	VPANDN    Y8, Y7, Y8    \
	VPMOVMSKB Y8, stops

// func classifyAVX2(blocks []block, data []byte, marks *[6]byte)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-56
	MOVQ         blocks_base+0(FP), DI
	MOVQ         blocks_len+8(FP), CX
	MOVQ         data_base+24(FP), SI
	MOVQ         marks+48(FP), AX
	VPBROADCASTB 0(AX), Y0
	VPBROADCASTB 1(AX), Y1
	VPBROADCASTB 2(AX), Y2
	VPBROADCASTB 3(AX), Y3
	VPBROADCASTB 4(AX), Y4
	VPBROADCASTB 5(AX), Y5
	JMP          test

loop:
	HALF(0(SI), AX, BX)
	HALF(32(SI), DX, R8)
	SHLQ $32, DX
	SHLQ $32, R8
	ORQ  DX, AX
	ORQ  R8, BX
	MOVQ AX, 0(DI)
	MOVQ BX, 8(DI)
	ADDQ $64, SI
	ADDQ $16, DI

test:
	SUBQ $1, CX
	JGE  loop
	VZEROUPPER
	RET

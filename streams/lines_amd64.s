#include "textflag.h"

// NOTE stores the place of the lowest mark in AX, and clears it.
#define NOTE(offset) \
	TZCNTQ AX, BX;         \
	BLSRQ  AX, AX;         \
	ADDL   DX, BX;         \
	MOVL   BX, offset(R8)

// func findFeedsAVX2(out []uint32, data []byte, base uint32) int
TEXT ·findFeedsAVX2(SB), NOSPLIT, $0-64
	MOVQ         out_base+0(FP), DI
	MOVQ         data_base+24(FP), SI
	MOVQ         data_len+32(FP), CX
	MOVL         base+48(FP), DX
	MOVL         $10, AX
	VMOVD        AX, X0
	VPBROADCASTB X0, Y0

block:
	SUBQ      $64, CX
	JS        done
	VPCMPEQB  (SI), Y0, Y1
	VPCMPEQB  32(SI), Y0, Y2
	VPMOVMSKB Y1, AX
	VPMOVMSKB Y2, BX
	SHLQ      $32, BX
	ORQ       BX, AX
	POPCNTQ   AX, BX
	MOVQ      DI, R8
	LEAQ      (DI)(BX*4), DI

	// Four at a time, needed or not: their number cannot be predicted.
marks:
	NOTE(0)
	NOTE(4)
	NOTE(8)
	NOTE(12)
	ADDQ  $16, R8
	TESTQ AX, AX
	JNZ   marks
	ADDQ  $64, SI
	ADDL  $64, DX
	JMP   block

done:
	VZEROUPPER
	SUBQ out_base+0(FP), DI
	SHRQ $2, DI
	MOVQ DI, ret+56(FP)
	RET

#include "go_asm.h"
#include "textflag.h"

// A row of the tile is 128 bytes, and a row of the group is 32.
// SI: tile, BX: group, CX: the group's end, DX: limits, DI: result.

#define LESS_OR_EQUAL $0x12

#define START512(low, high) \
	VMOVAPS Z16, low; \
	VMOVAPS Z17, high

#define STEP512(j, low, high) \
	VBROADCASTSS (4*j)(BX), Z18; \
	VFMADD231PS  Z16, Z18, low;  \
	VFMADD231PS  Z17, Z18, high

#define FINISH512(j, low, high) \
	VMOVUPS      low, (128*j)(DI);             \
	VMOVUPS      high, (128*j+64)(DI);         \
	VBROADCASTSS (4*j)(DX), Z18;               \
	VCMPPS       LESS_OR_EQUAL, Z18, low, K1;  \
	VCMPPS       LESS_OR_EQUAL, Z18, high, K2; \
	KMOVW        K1, AX;                       \
	KMOVW        K2, R8;                       \
	SHLL         $16, R8;                      \
	ORL          R8, AX;                       \
	MOVL         AX, (tileResult_masks+4*j)(DI)

// All 8 × 32 scores stay in Z0 to Z15.
TEXT ·scoreAVX512(SB), NOSPLIT, $0-64
	MOVQ tile_base+0(FP), SI
	MOVQ group_base+24(FP), BX
	MOVQ group_len+32(FP), CX
	MOVQ limits+48(FP), DX
	MOVQ result+56(FP), DI
	LEAQ (BX)(CX*4), CX

	VMOVUPS (SI), Z16
	VMOVUPS 64(SI), Z17
	START512(Z0, Z1)
	START512(Z2, Z3)
	START512(Z4, Z5)
	START512(Z6, Z7)
	START512(Z8, Z9)
	START512(Z10, Z11)
	START512(Z12, Z13)
	START512(Z14, Z15)

dimension:
	ADDQ    $128, SI
	VMOVUPS (SI), Z16
	VMOVUPS 64(SI), Z17
	STEP512(0, Z0, Z1)
	STEP512(1, Z2, Z3)
	STEP512(2, Z4, Z5)
	STEP512(3, Z6, Z7)
	STEP512(4, Z8, Z9)
	STEP512(5, Z10, Z11)
	STEP512(6, Z12, Z13)
	STEP512(7, Z14, Z15)
	ADDQ    $32, BX
	CMPQ    BX, CX
	JB      dimension

	FINISH512(0, Z0, Z1)
	FINISH512(1, Z2, Z3)
	FINISH512(2, Z4, Z5)
	FINISH512(3, Z6, Z7)
	FINISH512(4, Z8, Z9)
	FINISH512(5, Z10, Z11)
	FINISH512(6, Z12, Z13)
	FINISH512(7, Z14, Z15)
	VZEROUPPER
	RET

#define START256(i, first, second) \
	VMOVUPS (32*i)(SI), first; \
	VMOVAPS first, second

#define STEP256(i, first, second) \
	VMOVUPS     (32*i)(R10), Y10; \
	VFMADD231PS Y10, Y8, first;   \
	VFMADD231PS Y10, Y9, second

#define QUARTER256(j, i, scores) \
	VMOVUPS   scores, (128*j+32*i)(R12);      \
	VCMPPS    LESS_OR_EQUAL, Y8, scores, Y10; \
	VMOVMSKPS Y10, R8;                        \
	SHLL      $(8*i), R8;                     \
	ORL       R8, AX

#define FINISH256(j, a, b, c, d) \
	VBROADCASTSS (4*j)(DX)(R9*4), Y8; \
	XORL         AX, AX;              \
	QUARTER256(j, 0, a);              \
	QUARTER256(j, 1, b);              \
	QUARTER256(j, 2, c);              \
	QUARTER256(j, 3, d);              \
	MOVL         AX, (tileResult_masks+4*j)(DI)(R9*4)

// There are registers for two test points at a time: R9 and the next, whose
// scores go to R12. R10 and R11 run through the tile and the group.
TEXT ·scoreAVX2(SB), NOSPLIT, $0-64
	MOVQ tile_base+0(FP), SI
	MOVQ group_base+24(FP), BX
	MOVQ group_len+32(FP), CX
	MOVQ limits+48(FP), DX
	MOVQ result+56(FP), DI
	LEAQ (BX)(CX*4), CX
	MOVQ DI, R12
	XORL R9, R9

pair:
	MOVQ SI, R10
	LEAQ (BX)(R9*4), R11
	START256(0, Y0, Y4)
	START256(1, Y1, Y5)
	START256(2, Y2, Y6)
	START256(3, Y3, Y7)

dimension:
	ADDQ         $128, R10
	VBROADCASTSS (R11), Y8
	VBROADCASTSS 4(R11), Y9
	STEP256(0, Y0, Y4)
	STEP256(1, Y1, Y5)
	STEP256(2, Y2, Y6)
	STEP256(3, Y3, Y7)
	ADDQ         $32, R11
	CMPQ         R11, CX
	JB           dimension

	FINISH256(0, Y0, Y1, Y2, Y3)
	FINISH256(1, Y4, Y5, Y6, Y7)
	ADDQ $256, R12
	ADDQ $2, R9
	CMPQ R9, $const_groupLen
	JB   pair

	VZEROUPPER
	RET

#define LESS $0x11
#define GREATER $0x1E

// SIDE appends the values of Z1 that compare so with Z0. It stores a whole
// vector, which is much faster than compressing to memory.
#define SIDE(comparison, base, count) \
	VCMPPD        comparison, Z0, Z1, K1, K2; \
	VCOMPRESSPD.Z Z1, K2, Z2;                 \
	VMOVUPD       Z2, (base)(count*8);        \
	KMOVW         K2, AX;                     \
	POPCNTL       AX, AX;                     \
	ADDQ          AX, count

TEXT ·partitionAVX512(SB), NOSPLIT, $0-96
	MOVQ         values_base+0(FP), SI
	MOVQ         values_len+8(FP), CX
	VBROADCASTSD pivot+24(FP), Z0
	MOVQ         low_base+32(FP), DI
	MOVQ         high_base+56(FP), DX
	XORL         R8, R8
	XORL         R9, R9
	KXNORW       K1, K1, K1

next:
	CMPQ  CX, $8
	JGE   load
	MOVL  $1, AX
	SHLL  CX, AX
	DECL  AX
	KMOVW AX, K1 // only the last few values

load:
	VMOVUPD.Z (SI), K1, Z1
	SIDE(LESS, DI, R8)
	SIDE(GREATER, DX, R9)
	ADDQ      $64, SI
	SUBQ      $8, CX
	JG        next

	MOVQ R8, below+80(FP)
	MOVQ R9, above+88(FP)
	VZEROUPPER
	RET

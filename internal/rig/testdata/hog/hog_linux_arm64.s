#include "textflag.h"

DATA usage<>(SB)/39, $"usage: hog MIB [SECONDS], each to 2048\n"
GLOBL usage<>(SB), RODATA, $39
DATA refused<>(SB)/34, $"hog: mmap: Cannot allocate memory\n"
GLOBL refused<>(SB), RODATA, $34

// number parses the decimal string at R1 into R0.
TEXT number<>(SB), NOSPLIT|NOFRAME, $0
	MOVD    $0, R0
	MOVD    $10, R3
	MOVBU   (R1), R2
digit:
	SUB     $'0', R2
	CMP     $9, R2
	BHI     bad
	MUL     R3, R0
	ADD     R2, R0
	CMP     $2048, R0
	BHI     bad
	MOVBU.W 1(R1), R2
	CBNZ    R2, digit
	RET
bad:
	JMP     misuse<>(SB)

TEXT misuse<>(SB), NOSPLIT|NOFRAME, $0
	MOVD    $usage<>(SB), R1
	MOVD    $39, R2
	MOVD    $2, R19
	JMP     leave<>(SB)

// leave writes R2 bytes at R1 to stderr and exits with status R19.
TEXT leave<>(SB), NOSPLIT|NOFRAME, $0
	CBZ     R2, exit
	MOVD    $2, R0
	MOVD    $64, R8 // write
	SVC
exit:
	MOVD    R19, R0
	MOVD    $94, R8 // exit_group
	SVC
	RET

// At entry the stack holds argc, then argv.
TEXT ·start(SB), NOSPLIT|NOFRAME, $0
	MOVD    RSP, R22
	MOVD    (R22), R19
	SUB     $2, R19
	CMP     $1, R19
	BLS     parse
	JMP     misuse<>(SB)
parse:
	MOVD    16(R22), R1
	CALL    number<>(SB)
	MOVD    R0, R20 // MiB to go
	MOVD    $0, R21 // seconds
	CBZ     R19, grow
	MOVD    24(R22), R1
	CALL    number<>(SB)
	MOVD    R0, R21
grow:
	SUBS    $1, R20
	BMI     sleep
	MOVD    $0, R0
	MOVD    $(1<<20), R1
	MOVD    $3, R2 // PROT_READ|PROT_WRITE
	MOVD    $0x22, R3 // MAP_PRIVATE|MAP_ANONYMOUS
	MOVD    $-1, R4
	MOVD    $0, R5
	MOVD    $222, R8 // mmap
	SVC
	TBNZ    $63, R0, fail
touch:
	SUB     $4096, R1
	MOVB    R2, (R0)(R1)
	CBNZ    R1, touch
	JMP     grow
sleep:
	MOVD    R21, (R22) // a timespec, in place of argc and argv[0]
	MOVD    ZR, 8(R22)
	MOVD    R22, R0
	MOVD    $0, R1
	MOVD    $101, R8 // nanosleep
	SVC
	MOVD    $0, R2
	MOVD    $0, R19
	JMP     leave<>(SB)
fail:
	MOVD    $refused<>(SB), R1
	MOVD    $34, R2
	MOVD    $1, R19
	JMP     leave<>(SB)

#include "textflag.h"

DATA usage<>(SB)/39, $"usage: hog MIB [SECONDS], each to 2048\n"
GLOBL usage<>(SB), RODATA, $39
DATA refused<>(SB)/34, $"hog: mmap: Cannot allocate memory\n"
GLOBL refused<>(SB), RODATA, $34

// number parses the decimal string at SI into AX.
TEXT number<>(SB), NOSPLIT|NOFRAME, $0
	XORL    AX, AX
digit:
	MOVBQZX (SI), CX
	SUBQ    $'0', CX
	CMPQ    CX, $9
	JHI     bad
	IMULQ   $10, AX
	ADDQ    CX, AX
	CMPQ    AX, $2048
	JHI     bad
	INCQ    SI
	CMPB    (SI), $0
	JNE     digit
	RET
bad:
	JMP     misuse<>(SB)

TEXT misuse<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ    usage<>(SB), SI
	MOVL    $39, DX
	MOVL    $2, BX
	JMP     leave<>(SB)

// leave writes DX bytes at SI to stderr and exits with status BX.
TEXT leave<>(SB), NOSPLIT|NOFRAME, $0
	TESTL   DX, DX
	JEQ     exit
	MOVL    $2, DI
	MOVL    $1, AX // write
	SYSCALL
exit:
	MOVL    BX, DI
	MOVL    $231, AX // exit_group
	SYSCALL
	RET

// At entry the stack holds argc, then argv.
TEXT ·start(SB), NOSPLIT|NOFRAME, $0
	MOVQ    SP, BP
	MOVQ    (BP), BX
	SUBQ    $2, BX
	CMPQ    BX, $1
	JLS     parse
	JMP     misuse<>(SB)
parse:
	MOVQ    16(BP), SI
	CALL    number<>(SB)
	MOVQ    AX, R12 // MiB to go
	XORL    R13, R13 // seconds
	TESTQ   BX, BX
	JEQ     grow
	MOVQ    24(BP), SI
	CALL    number<>(SB)
	MOVQ    AX, R13
grow:
	DECQ    R12
	JMI     sleep
	XORL    DI, DI
	MOVL    $(1<<20), SI
	MOVL    $3, DX // PROT_READ|PROT_WRITE
	MOVL    $0x22, R10 // MAP_PRIVATE|MAP_ANONYMOUS
	MOVQ    $-1, R8
	XORL    R9, R9
	MOVL    $9, AX // mmap
	SYSCALL
	TESTQ   AX, AX
	JMI     fail
touch:
	SUBQ    $4096, SI
	MOVB    $1, (AX)(SI*1)
	JNE     touch
	JMP     grow
sleep:
	MOVQ    R13, (BP) // a timespec, in place of argc and argv[0]
	MOVQ    $0, 8(BP)
	MOVQ    BP, DI
	XORL    SI, SI
	MOVL    $35, AX // nanosleep
	SYSCALL
	XORL    DX, DX
	XORL    BX, BX
	JMP     leave<>(SB)
fail:
	LEAQ    refused<>(SB), SI
	MOVL    $34, DX
	MOVL    $1, BX
	JMP     leave<>(SB)

#include "nicsim_registers.h"

    /* gp is not set yet, and the debug information must keep the right lengths. */
    .option norelax

    .section .text.start, "ax"
    .globl _start
    .type _start, @function
_start:
    .cfi_startproc
    .cfi_undefined ra
    la gp, __global_pointer$
    li t1, SYSTEM_BUS_BASE + SYSTEM_MEMORY_SIZE
    lw sp, (t1)
    li t1, SYSTEM_MEMORY_BASE
    add sp, sp, t1
    andi sp, sp, -16
    la t1, trap_entry
    csrw mtvec, t1

    la t1, __bss_start
    la t2, __bss_end
    j 2f
1:  sw zero, (t1)
    addi t1, t1, 4
2:  bltu t1, t2, 1b

    call main
    tail nic_exit
    .cfi_endproc
    .size _start, . - _start

    .macro each_unsaved_register instruction
    .set offset, 0
    .irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
    \instruction \register, offset(sp)
    .set offset, offset + 4
    .endr
    .endm

    .text
    .balign 4
    .type trap_entry, @function
trap_entry:
    addi sp, sp, -64
    each_unsaved_register sw
    csrr a0, mcause
    call nic_trap
    each_unsaved_register lw
    addi sp, sp, 64
    mret
    .size trap_entry, . - trap_entry

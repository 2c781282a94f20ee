#include "nicsim_registers.h"

    /* gp is not set yet, and the debug information must keep the right lengths. */
    .option norelax
    .cfi_sections .debug_frame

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

    la s0, __init_array_start
    la s1, __init_array_end
    j 4f
3:  lw t1, (s0)
    jalr t1
    addi s0, s0, 4
4:  bltu s0, s1, 3b

    call main
    tail nic_exit
    .cfi_endproc
    .size _start, . - _start

    .macro each_unsaved_register instruction
    .set offset, 0
    .irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
    \instruction \register, offset(sp)
    .cfi_rel_offset \register, offset
    .set offset, offset + 4
    .endr
    .endm

    .text
    .balign 4
    .type trap_entry, @function
trap_entry:
    .cfi_startproc
    .cfi_signal_frame
    .cfi_return_column 64
    addi sp, sp, -80
    .cfi_def_cfa_offset 80
    each_unsaved_register sw
    /* With this copy, GDB finds its way back to where the trap struck. */
    csrr a0, mepc
    sw a0, 64(sp)
    .cfi_rel_offset 64, 64
    csrr a0, mcause
    call nic_trap
    each_unsaved_register lw
    addi sp, sp, 80
    mret
    .cfi_endproc
    .size trap_entry, . - trap_entry

/* Firmware lies at the start of local memory. The stack begins at its end, which start.S asks the NIC for. */
OUTPUT_ARCH(riscv)
ENTRY(_start)
EXTERN(_start)

SECTIONS {
  . = 0x80000000;
  .text : { KEEP(*(.text.start)) *(.text .text.*) }
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .init_array : ALIGN(4) {
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    __init_array_end = .;
  }
  .tdata : { *(.tdata .tdata.* .tbss .tbss.*) }
  ASSERT(SIZEOF(.tdata) == 0, "firmware has one thread; leave out _Thread_local")
  .data : {
    *(.data .data.*)
    __global_pointer$ = . + 0x800;
    *(.sdata .sdata.*)
  }
  .bss : ALIGN(4) {
    __bss_start = .;
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(4);
    __bss_end = .;
  }
  /* It holds anything after power-on, and lives through a watchdog reset. */
  .noinit (NOLOAD) : { *(.noinit) }
  _end = .;
}

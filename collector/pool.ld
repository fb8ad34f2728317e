/* Gives the stubs and their sites a read-only segment of their own, with nothing in the file. In .bss
   they would be 32 MB that garbage collectors and leak checkers scan, and the kernel accounts for.
   The gap is what makes the linker begin a new segment. */
SECTIONS {
    .librecord_pool ALIGN(0x10000) + 0x10000 : { *(.librecord_pool) }
} INSERT AFTER .bss;

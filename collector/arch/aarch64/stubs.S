// Room for the stubs and their sites, and the unwind data that leads from a stub to the real caller.
//
// A stub unwinds in two steps, through a ghost frame, for the reasons that ../x86_64/stubs.S gives.
// What differs is how the rules learn which stub they are in, as the pc is no register here:
//   - libgcc, nongnu and gdb still have the return address in x30, perhaps with a signature.
//   - LLVM leaves x30 as it was in some inner frame, but knows the pc as register -1.
// So the rules take x30 if it points into the pool. That needs its address, and a relocation,
// which is why this is written without .cfi directives and makes .eh_frame part of RELRO.
//
// On this CPU nongnu's unwinder knows only rules that name a place in memory, so each stub holds
// its ghost's pc. It also tries rules out with stale registers; those are led to the first stub.
#include "collector/arch/aarch64/frame.h"
#include "collector/arch/layout.h"

#define DW_CFA_def_cfa 0x0c
#define DW_CFA_expression 0x10
#define DW_CFA_val_expression 0x16
#define DW_OP_addr 0x03
#define DW_OP_const1s 0x09
#define DW_OP_const8u 0x0e
#define DW_OP_dup 0x12
#define DW_OP_drop 0x13
#define DW_OP_and 0x1a
#define DW_OP_minus 0x1c
#define DW_OP_plus 0x22
#define DW_OP_plus_uconst 0x23
#define DW_OP_bra 0x28
#define DW_OP_lt 0x2d
#define DW_OP_lit0 0x30
#define DW_OP_breg(n) (0x70 + (n))
#define DW_OP_bregx 0x92
#define DW_EH_PE_pcrel_sdata4 0x1b

#define X16 16
#define X30 30
#define SP 31
#define LLVM_PC 0xffffffff
#define SKEW 4
// No kernel's address space is smaller, so a signature lies above these bits.
#define UNSIGNED_BITS ((1 << 39) - 1)

    .section .librecord_pool, "a", %nobits
    .p2align 16
    .globl librecord_stubs
    .hidden librecord_stubs
    .type librecord_stubs, %function
librecord_stubs:
    .skip SITE_DISTANCE
    .size librecord_stubs, SITE_DISTANCE

    .type librecord_sites, %function
librecord_sites:
    .skip SITE_DISTANCE
    .size librecord_sites, SITE_DISTANCE

.macro operation_with_word operation, word
    .byte \operation
    .quad \word
.endm

// Takes an address to its distance from `pool`, and goes to `label` if it lies in there.
.macro branch_if_within pool, label
    operation_with_word DW_OP_addr, \pool
    .byte DW_OP_minus
    operation_with_word DW_OP_const8u, UNSIGNED_BITS
    .byte DW_OP_and, DW_OP_dup
    operation_with_word DW_OP_const8u, SITE_DISTANCE
    .byte DW_OP_lt, DW_OP_bra
    .short \label - . - 2
    .byte DW_OP_drop
.endm

// Says that the register is saved `offset` bytes into the frame's own stub or site.
.macro saved_in register, pool, offset
    .byte DW_CFA_expression, \register, 3f - 1f
1:  .byte DW_OP_breg(X30), 0
    branch_if_within \pool, 2f
    .byte DW_OP_bregx
    .uleb128 LLVM_PC
    .byte 0
    branch_if_within \pool, 2f
    .byte DW_OP_lit0
2:  .byte DW_OP_const1s, -SITE_SIZE, DW_OP_and
    operation_with_word DW_OP_addr, \pool+\offset
    .byte DW_OP_plus
3:
.endm

.macro begin_cie name, augmentation, return_column
\name:
    .long 9f - . - 4
    .long 0
    .byte 1 // version
    .asciz "\augmentation"
    .byte 4, 0x78, \return_column // code and data alignment: 4 and -8
.endm

.macro begin_fde cie, start
    .long 9f - . - 4
    .long . - \cie
    .long \start - .
    .long SITE_DISTANCE
    .byte 0 // no augmentation data
.endm

.macro end_entry
    .p2align 3, 0
9:
.endm

    .section .eh_frame, "aw", %progbits
    .p2align 3

begin_cie .Lstub_cie, zR, X30
    .byte 1, DW_EH_PE_pcrel_sdata4
    .byte DW_CFA_def_cfa, SP, 0
end_entry

begin_fde .Lstub_cie, librecord_stubs
    .byte DW_CFA_val_expression, SP, 2, DW_OP_plus_uconst, SKEW
    saved_in X30, librecord_stubs, STUB_GHOST_PC
end_entry

// The return column is not x30, so that LLVM too overwrites that, in case it points at this stub.
begin_cie .Lghost_cie, zPR, X16
    .byte 6, DW_EH_PE_pcrel_sdata4
    .long trace_personality - .
    .byte DW_EH_PE_pcrel_sdata4
    .byte DW_CFA_def_cfa, SP, 0
end_entry

begin_fde .Lghost_cie, librecord_sites
    .byte DW_CFA_val_expression, SP, 2, DW_OP_breg(SP), 128 - SKEW
    saved_in X16, librecord_sites, SITE_RETURN_ADDRESS
    saved_in X30, librecord_sites, SITE_RETURN_ADDRESS
end_entry

    .section .note.GNU-stack, "", %progbits

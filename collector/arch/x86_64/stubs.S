// Room for the stubs and their sites, and the unwind data that leads from a stub to the real caller.
//
// A stub's frame has size zero, and each unwinder objects to a different way of saying so:
//   - libgcc tells frames apart by their CFA, so the caller's must not be the stub's.
//   - LLVM's tells them apart by the stack pointer, but minds only if the frame has a personality.
//   - nongnu's takes the CFA for the stack pointer, whatever the rule for that register says.
// So a stub unwinds in two steps. Its own frame keeps the CFA, but claims a stack pointer 4 too
// high, and returns to a ghost whose pc lies in the site. The ghost has the personality routine.
// Its CFA is its stack pointer, which is 4 too high for just those unwinders that will obey its rule
// to take the 4 off again.
#include "collector/arch/layout.h"
#include "collector/arch/x86_64/frame.h"

#define DW_CFA_def_cfa_expression 0x0f
#define DW_CFA_expression 0x10
#define DW_CFA_val_expression 0x16
#define DW_OP_const1s 0x09
#define DW_OP_const4u 0x0c
#define DW_OP_and 0x1a
#define DW_OP_plus 0x22
#define DW_OP_plus_uconst 0x23
#define DW_OP_shl 0x24
#define DW_OP_ge 0x2a
#define DW_OP_lit(n) (0x30 + (n))
#define DW_OP_breg(n) (0x70 + (n))
#define DW_EH_PE_pcrel_sdata4 0x1b

#define RSP 7
#define RIP 16
#define SKEW 4
#define BYTES4(n) (n) & 255, (n) >> 8 & 255, (n) >> 16 & 255, (n) >> 24
#define PC_ROUNDED_DOWN DW_OP_breg(RIP), 0, DW_OP_const1s, 256 - SITE_SIZE, DW_OP_and

    .section .librecord_pool, "a", @nobits
    .p2align 12
    .globl librecord_stubs
    .hidden librecord_stubs
    .type librecord_stubs, @function
librecord_stubs:
    .cfi_startproc simple
    // CFA = rsp + (pc % SITE_SIZE >= STUB_PUSHED ? 8 : 0)
    .cfi_escape DW_CFA_def_cfa_expression, 11, DW_OP_breg(RSP), 0, DW_OP_breg(RIP), 0
    .cfi_escape DW_OP_lit(SITE_SIZE - 1), DW_OP_and, DW_OP_lit(STUB_PUSHED), DW_OP_ge
    .cfi_escape DW_OP_lit(3), DW_OP_shl, DW_OP_plus
    .cfi_escape DW_CFA_val_expression, RSP, 2, DW_OP_plus_uconst, SKEW
    .cfi_escape DW_CFA_val_expression, RIP, 11, PC_ROUNDED_DOWN
    .cfi_escape DW_OP_const4u, BYTES4(SITE_DISTANCE + SITE_GHOST_PC), DW_OP_plus
    .skip SITE_DISTANCE
    .cfi_endproc
    .size librecord_stubs, SITE_DISTANCE

    .type librecord_sites, @function
librecord_sites:
    .cfi_startproc simple
    .cfi_personality DW_EH_PE_pcrel_sdata4, trace_personality
    .cfi_def_cfa RSP, 0
    .cfi_escape DW_CFA_val_expression, RSP, 2, DW_OP_breg(RSP), 128 - SKEW
    .cfi_escape DW_CFA_expression, RIP, 5, PC_ROUNDED_DOWN
    .skip SITE_DISTANCE
    .cfi_endproc
    .size librecord_sites, SITE_DISTANCE

    .section .note.GNU-stack, "", @progbits

// Functions that begin with a call, a jump or a conditional branch still go to the right place.
// trace: call_first jump_first test_first branch_first triple
// expect: call_first=1000 jump_first=1000 test_first=1000 branch_first=1000 triple=2000
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    __asm__(".pushsection .text\n.p2align 4\n.globl " #name "\n"                                   \
            ".type " #name ", %function\n" #name ":\n.cfi_startproc\n" body "\n"                   \
            ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

unsigned
call_first(unsigned x); // triple(x) + 1; on x86-64 triple is entered with a misaligned stack
unsigned jump_first(unsigned x); // triple(x)
unsigned test_first(unsigned x); // x ? 11 : 13
unsigned count_down(unsigned x); // x != 1 ? 17 : 19, decided by branch_first from a register

#ifdef __x86_64__
FUNCTION(triple, "imul $3, %edi, %eax; add $1000, %eax; ret");
FUNCTION(call_first, "call triple; inc %eax; ret");
FUNCTION(jump_first, "{disp32} jmp triple");
FUNCTION(test_first, "test %edi, %edi; jz 1f; mov $11, %eax; ret; 1: mov $13, %eax; ret");
FUNCTION(branch_first, "jrcxz 1f; mov $17, %eax; ret; 1: mov $19, %eax; ret");
FUNCTION(count_down, "lea -1(%rdi), %ecx; jmp branch_first");
#else
FUNCTION(triple, "add w0, w0, w0, lsl 1; add w0, w0, 1000; ret");
FUNCTION(call_first,
         "str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -16; bl triple;"
         "ldr x30, [sp], 16; .cfi_restore 30; .cfi_def_cfa_offset 0; add w0, w0, 1; ret");
FUNCTION(jump_first, "b triple");
FUNCTION(test_first, "cbz w0, 1f; mov w0, 11; ret; 1: mov w0, 13; ret");
FUNCTION(branch_first, "tbnz w1, 0, 1f; mov w0, 17; ret; 1: mov w0, 19; ret");
FUNCTION(count_down, "cmp w0, 1; cset w1, eq; b branch_first");
#endif

int main(void)
{
    unsigned calls = 0, jumps = 0, tests = 0, branches = 0;
    for (unsigned i = 0; i < 1000; i++) {
        calls += call_first(i);
        jumps += jump_first(i);
        tests += test_first(i % 4);
        branches += count_down(i % 4);
    }
    printf("calls %u jumps %u tests %u branches %u\n", calls, jumps, tests, branches);
}

// A loop that branches back to or just past a function's first instruction is neither broken nor counted as calls.
// trace: loop_at_start loop_after_start both
// expect: loop_at_start=1000 loop_after_start=1000 both=1000
// may-skip: loop_at_start loop_after_start
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    __asm__(".pushsection .text\n.p2align 4\n.globl " #name "\n"                                   \
            ".type " #name ", %function\n" #name ":\n.cfi_startproc\n" body "\n"                   \
            ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

// Both add up the numbers from count down to 1.
unsigned loop_at_start(unsigned count, unsigned total);
unsigned loop_after_start(unsigned count);

#ifdef __x86_64__
FUNCTION(loop_at_start, "1: add %edi, %esi; dec %edi; jnz 1b; mov %esi, %eax; ret");
FUNCTION(loop_after_start, "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jnz 1b; ret");
#else
FUNCTION(loop_at_start, "1: add w1, w1, w0; subs w0, w0, 1; b.ne 1b; mov w0, w1; ret");
FUNCTION(loop_after_start,
         "mov w1, 0; 1: add w1, w1, w0; subs w0, w0, 1; b.ne 1b; mov w0, w1; ret");
#endif

__attribute__((noipa)) unsigned both(unsigned count)
{
    return loop_at_start(count, 5) * 3 + loop_after_start(count);
}

int main(void)
{
    unsigned digest = 0;
    for (unsigned i = 0; i < 1000; i++)
        digest = digest * 31 + both(2 + i % 9);
    printf("digest %x\n", digest);
}

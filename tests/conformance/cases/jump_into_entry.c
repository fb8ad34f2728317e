// Code outside a traced function, a sibling or its own cold part, jumps to just past its first instruction.
// trace: shared_body retrying all_three
// expect: shared_body=1000 retrying=1000 all_three=1000
// may-skip: shared_body retrying
#include <stdio.h>

#define FUNCTION(section, name, body)                                                              \
    __asm__(".pushsection " section ", \"ax\"\n.p2align 4\n"                                       \
            ".type " #name ", %function\n" #name ":\n.cfi_startproc\n" body "\n"                   \
            ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

unsigned shared_body(unsigned x); // x + 1000
unsigned sibling(unsigned x);     // x + 1007
unsigned retrying(unsigned x);    // x rounded up to a multiple of 4, plus the steps that took

#ifdef __x86_64__
FUNCTION(".text", shared_body, "xor %eax, %eax; .Lshared: add %edi, %eax; add $1000, %eax; ret");
FUNCTION(".text", sibling, "mov $7, %eax; jmp .Lshared");
FUNCTION(".text", retrying,
         "xor %eax, %eax; .Lretry: test $3, %edi; jnz retrying.cold; add %edi, %eax; ret");
FUNCTION(".text.unlikely", retrying.cold, "inc %edi; inc %eax; jmp .Lretry");
#else
FUNCTION(".text", shared_body, "mov w1, 0; .Lshared: add w0, w0, w1; add w0, w0, 1000; ret");
FUNCTION(".text", sibling, "mov w1, 7; b .Lshared");
FUNCTION(".text", retrying,
         "mov w1, 0; .Lretry: tst w0, 3; b.ne retrying.cold; add w0, w0, w1; ret");
FUNCTION(".text.unlikely", retrying.cold, "add w0, w0, 1; add w1, w1, 1; b .Lretry");
#endif

__attribute__((noipa)) unsigned all_three(unsigned x)
{
    return shared_body(x) * 3 + sibling(x) * 5 + retrying(x);
}

int main(void)
{
    unsigned digest = 0;
    for (unsigned i = 0; i < 1000; i++)
        digest = digest * 31 + all_three(i);
    printf("digest %x\n", digest);
}

// Every general register and flag passes into and out of a traced call, on the quick paths and the slow ones.
// flags: -O2 -mno-red-zone
// arch: x86_64
// trace: untouched
// expect: untouched=100000
#include <stdio.h>
#include <string.h>

#define REGISTERS "rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15"

enum { COUNT = 16, ARITHMETIC_FLAGS = 0x8d5 };

// The flags come last.
unsigned long given[COUNT], found[COUNT];
void round_trip(void);

__asm__(".text\n.p2align 4\n.type untouched, @function\nuntouched:\n.cfi_startproc\n"
        "lea 0x1000(%rax), %rax; lea -0x1000(%rax), %rax; ret\n.cfi_endproc\n"
        ".size untouched, . - untouched\n"
        ".p2align 4\n.globl round_trip\nround_trip:\n"
        ".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
        ".set at, 0; .irp r, " REGISTERS "; mov given+at(%rip), %\\r; .set at, at + 8; .endr\n"
        "pushq given+120(%rip); popfq; call untouched; pushfq; popq found+120(%rip)\n"
        ".set at, 0; .irp r, " REGISTERS "; mov %\\r, found+at(%rip); .set at, at + 8; .endr\n"
        ".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr; ret\n");

int main(void)
{
    unsigned long value = 1;
    int wrong = 0;
    for (int round = 0; round < 100000; round++) {
        for (int i = 0; i < COUNT; i++)
            given[i] = value = value * 6364136223846793005UL + 1;
        given[COUNT - 1] = value >> 40 & ARITHMETIC_FLAGS;
        round_trip();
        found[COUNT - 1] &= ARITHMETIC_FLAGS;
        wrong += memcmp(given, found, sizeof given) != 0;
    }
    printf("wrong %d\n", wrong);
}

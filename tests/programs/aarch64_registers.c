// A caller may keep values in any register but x16 and x17 across a call to a function that it
// knows. This prints those that a call of `idle` changes. Its first call takes the slow paths.
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __aarch64__
#define EACH_OF_16 "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define EACH_OF_32 EACH_OF_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define EACH(list, instruction) ".irp n," list "\n" instruction "\n.endr\n"
#define SCALARS(operation, base) EACH(EACH_OF_16 ",18", operation " x\\n, [" base ", 8 * \\n]")
#define NEON(operation, base) EACH(EACH_OF_32, operation " q\\n, [" base ", 256 + 16 * \\n]")
#define SVE(operation, base)                                                                       \
    "add x16, " base ", 256\n" EACH(EACH_OF_16, operation " p\\n, [x16, \\n, mul vl]")             \
        EACH(EACH_OF_32, operation " z\\n, [x16, \\n + 2, mul vl]")
#define PROBE(name, VECTORS)                                                                       \
    ".globl " name "\n.type " name ", %function\n" name ":\n"                                      \
    "stp x19, x30, [sp, -32]!; str x20, [sp, 16]; mov x19, x0; mov x20, x1\n" VECTORS("ldr",       \
                                                                                      "x19")       \
        SCALARS("ldr", "x19") "ldr x16, [x19, 128]; msr nzcv, x16; bl idle; mrs x16, nzcv; str "   \
                              "x16, [x20, 128]\n" VECTORS("str", "x20") SCALARS(                   \
                                  "str", "x20") "ldr x20, [sp, 16]; ldp x19, x30, [sp], 32; ret\n"

__asm__(".arch_extension sve\n.text\n"
        ".type idle, %function\nidle: ret\n.size idle, 4\n" PROBE("probe_neon", NEON)
            PROBE("probe_sve", SVE));

void probe_neon(const void *before, void *after);
void probe_sve(const void *before, void *after);

int main(void)
{
    enum { FLAGS = 16, WORDS = 32 + 34 * 32 };
    static unsigned long before[WORDS], after[WORDS];
    const unsigned long untouched = 0x5555555555555555;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < WORDS; i++)
            before[i] = 0x9e3779b97f4a7c15 * (i + round + 1);
        before[FLAGS] &= 0xf0000000;
        memset(after, 0x55, sizeof after);
        (getauxval(AT_HWCAP) & HWCAP_SVE ? probe_sve : probe_neon)(before, after);
        int compared = 0;
        for (int i = 0; i < WORDS; i++) {
            compared += after[i] != untouched;
            if (after[i] != untouched && after[i] != before[i])
                printf("word %d changed\n", i);
        }
        printf("compared %d\n", compared);
    }
}
#endif

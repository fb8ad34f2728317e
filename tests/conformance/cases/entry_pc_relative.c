// Functions whose first instruction addresses data relative to the program counter still reach that data.
// trace: load_first address_first update_first vector_first
// expect: load_first=1000 address_first=1000 update_first=1000 vector_first=1000
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    __asm__(".pushsection .text\n.p2align 4\n.globl " #name "\n"                                   \
            ".type " #name ", %function\n" #name ":\n.cfi_startproc\n" body "\n"                   \
            ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

__asm__(".pushsection .rodata\n.p2align 3\n.Lnumber: .quad 123456789\n.Lhalf: .double "
        "0.5\n.popsection");
unsigned counter;

unsigned long load_first(void);
const unsigned long *address_first(void);
void update_first(void);
double vector_first(void);

#ifdef __x86_64__
FUNCTION(load_first, "mov .Lnumber(%rip), %rax; ret");
FUNCTION(address_first, "lea .Lnumber(%rip), %rax; ret");
FUNCTION(update_first, "addl $1000, counter(%rip); ret"); // an immediate follows the displacement
FUNCTION(vector_first, "movsd .Lhalf(%rip), %xmm0; ret");
#else
FUNCTION(load_first, "ldr x0, .Lnumber; ret");
FUNCTION(address_first, "adr x0, .Lnumber; ret");
FUNCTION(update_first, "adrp x0, counter; ldr w1, [x0, :lo12:counter]; add w1, w1, 1000;"
                       "str w1, [x0, :lo12:counter]; ret");
FUNCTION(vector_first, "ldr d0, .Lhalf; ret");
#endif

int main(void)
{
    unsigned long loaded = 0, pointed = 0;
    double halves = 0;
    for (int i = 0; i < 1000; i++) {
        loaded += load_first();
        pointed += *address_first();
        update_first();
        halves += vector_first();
    }
    printf("loaded %lu pointed %lu counter %u halves %.1f\n", loaded, pointed, counter, halves);
}

// A fixed-address executable is traced, as is a libc function whose address it takes through its own PLT.
// flags: -O2 -fno-pie -no-pie
// trace: look_up rand_r
// expect: look_up=1000 rand_r=2000
#include <stdio.h>
#include <stdlib.h>

static unsigned table[16];

__attribute__((noipa)) unsigned look_up(unsigned index)
{
    return table[index % 16] += index;
}

int main(void)
{
    int (*volatile draw)(unsigned *) = rand_r;
    unsigned seed = 1, digest = 0;
    for (int i = 0; i < 1000; i++) {
        digest = digest * 31 + look_up(draw(&seed));
        digest ^= rand_r(&seed);
    }
    printf("digest %x\n", digest);
}

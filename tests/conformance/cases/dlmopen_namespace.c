// A library in a namespace of its own is traced, beside a second copy of libc.
// lib: libapart.so
// trace: apart_step
// expect: apart_step=200
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef LIB
unsigned apart_step(unsigned x)
{
    return x * 1000003 + rand_r(&x);
}
#else
int main(void)
{
    for (int round = 0; round < 2; round++) {
        void *library = dlmopen(LM_ID_NEWLM, "./libapart.so", RTLD_NOW);
        unsigned (*step)(unsigned) = (unsigned (*)(unsigned))dlsym(library, "apart_step");
        unsigned value = round;
        for (int i = 0; i < 100; i++)
            value = step(value);
        printf("value %x\n", value);
        dlclose(library);
    }
}
#endif

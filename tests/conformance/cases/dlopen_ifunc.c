// An indirect function of a library that is loaded later is traced, from the library's constructor on.
// lib: libchooser.so
// trace: chosen
// expect: chosen=202
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIB
static unsigned multiply(unsigned x)
{
    return x * 1000003 + 7;
}

// Right only once the library is relocated.
static unsigned (*volatile choice)(unsigned) = multiply;
__attribute__((used)) static void *choose(void)
{
    return (void *)choice;
}
unsigned chosen(unsigned x) __attribute__((ifunc("choose")));

unsigned first;
__attribute__((constructor)) static void load(void)
{
    first = chosen(first);
}
#else
int main(void)
{
    for (int round = 0; round < 2; round++) {
        void *library = dlopen("./libchooser.so", RTLD_LAZY);
        unsigned (*chosen)(unsigned) = (unsigned (*)(unsigned))dlsym(library, "chosen");
        unsigned value = *(unsigned *)dlsym(library, "first");
        for (int i = 0; i < 100; i++)
            value = chosen(value);
        printf("value %x\n", value);
        dlclose(library);
    }
}
#endif

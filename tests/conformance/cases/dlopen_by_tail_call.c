// dlopen sees its real caller when a traced function tail-calls it through a pointer.
// flags: -O2 -Wl,--enable-new-dtags
// lib: libnearby.so
// trace: load
// expect: load<=1
// counted: load=1
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIB
int nearby_answer(void)
{
    return 42;
}
#else
void *(*volatile loader)(const char *, int) = dlopen;

__attribute__((noipa)) void *load(const char *name)
{
    return loader(name, RTLD_NOW);
}

int main(void)
{
    printf("loaded %d\n", load("libnearby.so") != NULL);
}
#endif

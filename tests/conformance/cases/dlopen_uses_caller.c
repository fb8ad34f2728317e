// A traced dlopen still searches its caller's run path and expands $ORIGIN for its caller.
// flags: -O2 -Wl,--enable-new-dtags
// lib: libnearby.so
// trace: dlopen try_load
// expect: dlopen=2 try_load=2
// may-skip: dlopen
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIB
int nearby_answer(void)
{
    return 42;
}
#else
__attribute__((noipa)) int try_load(const char *name)
{
    void *library = dlopen(name, RTLD_NOW);
    if (!library)
        return -1;
    int (*answer)(void) = dlsym(library, "nearby_answer");
    int result = answer();
    dlclose(library);
    return result;
}

int main(void)
{
    printf("by run path %d\n", try_load("libnearby.so"));
    printf("by origin %d\n", try_load("$ORIGIN/libnearby.so"));
}
#endif

// A traced dlsym resolves RTLD_NEXT from the library that called it.
// flags: -O2 -L. -lwrapper
// lib: libwrapper.so
// trace: dlsym find_next
// expect: dlsym=100 find_next=100
// may-skip: dlsym
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int wrapped_calls(void);

#ifdef LIB
typedef long decoder(const char *);

static int calls;
static decoder *next;

int wrapped_calls(void)
{
    return calls;
}

__attribute__((noipa)) void find_next(const char *name)
{
    next = (decoder *)dlsym(RTLD_NEXT, name);
}

long a64l(const char *text)
{
    calls++;
    find_next("a64l");
    return next && next != a64l ? next(text) : -1;
}
#else
int main(void)
{
    long (*volatile decode)(const char *) = a64l;
    long total = 0;
    for (int i = 0; i < 100; i++)
        total += decode("abc");
    printf("total %ld wrapped %d\n", total, wrapped_calls());
}
#endif

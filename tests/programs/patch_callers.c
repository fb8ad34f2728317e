// Functions that would notice a stub in the place of their return address.
#include <dlfcn.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

extern const char __executable_start[], etext[];

TRACED int ordinary(int value)
{
    return value + 1;
}

TRACED void *reads_caller(void)
{
    return __builtin_return_address(0);
}

TRACED void *reads_in_a_frame(int size)
{
    volatile char room[size];
    room[0] = (char)ordinary(size);
    return (char *)__builtin_return_address(0) + (room[0] - size - 1);
}

TRACED void *jumps_to_reader(void)
{
    return reads_caller();
}

TRACED void *jumps_to_dlsym(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

static int is_ours(const char *address)
{
    return address >= __executable_start && address < etext;
}

int main(void)
{
    printf("%d %d %d %d %d\n", is_ours(reads_caller()), is_ours(reads_in_a_frame(9)),
           is_ours(jumps_to_reader()), jumps_to_dlsym("puts") != NULL, ordinary(7));
}

// A library with one of each thing that the ELF reader knows, to seed its fuzzer.
#include <dlfcn.h>
#include <stdio.h>

__attribute__((symver("versioned@SAMPLE_1"))) int old_version(void)
{
    return 1;
}

__attribute__((symver("versioned@@SAMPLE_2"))) int new_version(void)
{
    return 2;
}

__attribute__((used)) static int (*choose(void))(void)
{
    return new_version;
}

int chosen(void) __attribute__((ifunc("choose")));

__attribute__((cold, noinline)) static void complain(int value)
{
    fprintf(stderr, "%d\n", value);
}

int exported(int operation, int value)
{
    switch (operation) {
    case 0:
        return value + 3;
    case 1:
        return value * 5;
    case 2:
        return value >> 2;
    case 3:
        return putchar(value);
    case 4:
        return ~value;
    default:
        complain(value);
        return 0;
    }
}

static void close_file(FILE **file)
{
    fclose(*file);
}

void tidy(FILE *given)
{
    __attribute__((cleanup(close_file))) FILE *file = given;
    fflush(file);
}

void *last_resort(const char *name)
{
    return dlopen(name, RTLD_NOW);
}

// backtrace and _Unwind_Backtrace see every traced frame and main, whatever extra frames lie between them.
// flags: -O2 -rdynamic
// trace: level_one level_two level_three
// expect: level_one=2 level_two=2 level_three=2
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

#define TRACED __attribute__((noipa))

static void *frames[64];
static int depth;

static _Unwind_Reason_Code collect(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    frames[depth++] = (void *)_Unwind_GetIP(context);
    return depth < 64 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

TRACED int level_three(int use_unwinder)
{
    depth = 0;
    if (use_unwinder)
        _Unwind_Backtrace(collect, NULL);
    else
        depth = backtrace(frames, 64);
    return use_unwinder + 1;
}

TRACED int level_two(int use_unwinder)
{
    return level_three(use_unwinder) * 3 + use_unwinder;
}
TRACED int level_one(int use_unwinder)
{
    return level_two(use_unwinder) * 5 + use_unwinder;
}

int main(void)
{
    for (int use_unwinder = 0; use_unwinder < 2; use_unwinder++) {
        printf("result %d, frames:", level_one(use_unwinder));
        for (int i = 0; i < depth; i++) {
            Dl_info info;
            if (!dladdr((char *)frames[i] - 1, &info) || !info.dli_sname)
                continue;
            if (!strncmp(info.dli_sname, "level_", 6) || !strcmp(info.dli_sname, "main"))
                printf(" %s", info.dli_sname);
        }
        putchar('\n');
    }
}

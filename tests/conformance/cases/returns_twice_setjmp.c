// A traced setjmp or sigsetjmp can return a second time long after its first return.
// trace: _setjmp __sigsetjmp attempt advance
// expect: _setjmp>=1000 __sigsetjmp>=1000 attempt=1000 advance=2000
// may-skip: _setjmp __sigsetjmp
#include <setjmp.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

static jmp_buf plain;
static sigjmp_buf with_mask;
static unsigned long value = 1;

TRACED void advance(int step)
{
    value = value * 1000003 + step;
}

TRACED int attempt(void)
{
    if (!setjmp(plain)) {
        advance(1);
        longjmp(plain, 1);
    }
    if (!sigsetjmp(with_mask, 1)) {
        advance(2);
        siglongjmp(with_mask, 1);
    }
    return 1;
}

int main(void)
{
    int completed = 0;
    for (int i = 0; i < 1000; i++)
        completed += attempt();
    printf("completed %d value %lx\n", completed, value);
}

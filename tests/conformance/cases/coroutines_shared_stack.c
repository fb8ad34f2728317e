// Coroutines copy one stack in and out, so that many calls from one site are open at one address.
// trace: step yield
// expect: step=1000 yield=1000
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#define TRACED __attribute__((noipa))

enum { TASKS = 50, STEPS = 20, STACK_SIZE = 32 * 1024 };

static _Alignas(16) char stack[STACK_SIZE];
static struct task {
    ucontext_t context;
    char saved[STACK_SIZE];
} tasks[TASKS];
static ucontext_t scheduler;
static unsigned long digest;

TRACED void yield(int id)
{
    swapcontext(&tasks[id].context, &scheduler);
    digest = digest * 31 + id;
}

TRACED unsigned long step(int id, unsigned long x)
{
    yield(id);
    return x * 3 + id;
}

static void task_body(int id)
{
    unsigned long x = id;
    for (int i = 0; i < STEPS; i++)
        x = step(id, x) + i;
    digest += x;
}

int main(void)
{
    for (int round = 0; round <= STEPS; round++) {
        for (int id = 0; id < TASKS; id++) {
            struct task *task = &tasks[id];
            if (round) {
                memcpy(stack, task->saved, sizeof stack);
            } else {
                getcontext(&task->context);
                task->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
                task->context.uc_link = &scheduler;
                makecontext(&task->context, (void (*)(void))task_body, 1, id);
            }
            swapcontext(&scheduler, &task->context);
            memcpy(task->saved, stack, sizeof stack);
        }
    }
    printf("digest %lx\n", digest);
}

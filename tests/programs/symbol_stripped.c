// Has a function that only a symbol file knows, and code that is inlined two deep.
#include <stdio.h>

struct order {
    int id;
    const char *item;
};

static volatile int sink;

static inline __attribute__((always_inline)) void innermost(int value)
{
    sink = value * 3;
}

static inline __attribute__((always_inline)) void inner(int value)
{
    innermost(value + sink);
    sink++;
}

__attribute__((noinline, visibility("hidden"))) int hidden_work(const struct order *order);
int hidden_work(const struct order *order)
{
    inner(order->id);
    return printf("%s\n", order->item);
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int i = 0; i < 3; i++)
        hidden_work(&(struct order){argc + i, "tea"});
    return 0;
}

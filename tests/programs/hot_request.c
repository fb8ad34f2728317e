// `serve` is called as often as each of its short callees, which the budget cannot afford.
#define OUTLINE __attribute__((noipa))
#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14)
#define DEFINE(n)                                                                                  \
    OUTLINE static void check_##n(void)                                                            \
    {                                                                                              \
    }
#define CALL(n) check_##n();

EACH(DEFINE)

OUTLINE void serve(void)
{
    EACH(CALL)
    for (unsigned long step = 0, x = 1; step < 2000; step++) {
        x = x * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

int main(void)
{
    for (int number = 0; number < 30000; number++)
        serve();
    return 0;
}

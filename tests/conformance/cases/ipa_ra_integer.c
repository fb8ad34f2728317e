// A caller that knows which registers its static callee leaves alone keeps integers in caller-saved ones.
// flags: -O2 -fipa-ra
// trace: nudge
// expect: nudge=100000
#include <stdio.h>

// Not noipa: the caller has to see the callee's register use.
__attribute__((noinline, noclone)) static unsigned long nudge(unsigned long x)
{
    return x * 1000003 + 12345;
}

__attribute__((noipa)) static unsigned long churn(unsigned long seed, int rounds)
{
    unsigned long a = seed, b = a * 3, c = a * 5, d = a * 7, e = a * 11, f = a * 13, g = a * 17;
    unsigned long h = a * 19, i = a * 23, j = a * 29, k = a * 31, l = a * 37, m = a * 41,
                  n = a * 43;
    while (rounds--) {
        a = nudge(a);
        b += a, c ^= b, d += c, e ^= d, f += e, g ^= f, h += g;
        i ^= h, j += i, k ^= j, l += k, m ^= l, n += m;
    }
    return a + b + c + d + e + f + g + h + i + j + k + l + m + n;
}

int main(void)
{
    printf("digest %lx\n", churn(1, 100000));
}

// Results in several registers survive: long double, complex numbers, 128-bit integers and small structs.
// not-with: clang; glibc's complex.h defines CMPLX for gcc only
// trace: extended complex_double complex_extended wide_integer four_floats
// expect: extended=20000 complex_double=20000 complex_extended=20000 wide_integer=20000 four_floats=20000
#include <complex.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

struct quad {
    float x, y, z, w;
};

TRACED long double extended(long double x)
{
    return x / 3;
}
TRACED double complex complex_double(double x)
{
    return CMPLX(x / 7, x / 9);
}
TRACED long double complex complex_extended(long double x)
{
    return CMPLXL(x / 11, x / 13);
}
TRACED unsigned __int128 wide_integer(unsigned long x)
{
    return (unsigned __int128)x * 0xfedcba9876543211;
}
TRACED struct quad four_floats(float x)
{
    return (struct quad){x + 1, x * 2, x - 3, x / 4};
}

int main(void)
{
    long double plain = 0;
    double complex narrow = 0;
    long double complex wide = 0;
    unsigned __int128 integer = 0;
    double floats = 0;
    for (int i = 1; i <= 20000; i++) {
        plain += extended(i);
        narrow += complex_double(i);
        wide += complex_extended(i);
        integer += wide_integer(i);
        struct quad q = four_floats(i);
        floats += q.x + 2.0 * q.y + 3.0 * q.z + 4.0 * q.w;
    }
    printf("extended %La\n", plain);
    printf("complex %a %a\n", creal(narrow), cimag(narrow));
    printf("complex extended %La %La\n", creall(wide), cimagl(wide));
    printf("integer %lx %lx\n", (unsigned long)(integer >> 64), (unsigned long)integer);
    printf("floats %a\n", floats);
}

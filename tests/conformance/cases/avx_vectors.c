// The upper halves of eight __m256 arguments and of a __m256 result survive a traced call.
// flags: -O2 -mavx
// arch: x86_64
// trace: combine
// expect: combine=100000
#include <immintrin.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

TRACED __m256 combine(__m256 a, __m256 b, __m256 c, __m256 d, __m256 e, __m256 f, __m256 g,
                      __m256 h)
{
    return a + b * 2 + c * 3 + d * 4 + e * 5 + f * 6 + g * 7 + h * 8;
}

int main(void)
{
    int wrong_lanes = 0;
    double total = 0;
    for (int i = 0; i < 100000; i++) {
        __m256 v = _mm256_set_ps(8, 7, 6, 5, 4, 3, 2, 1) + (float)(i % 100);
        __m256 result = combine(v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7);
        for (int lane = 0; lane < 8; lane++) {
            wrong_lanes += result[lane] != v[lane] * 36 + 168;
            total += result[lane];
        }
    }
    printf("total %.0f wrong lanes %d\n", total, wrong_lanes);
}

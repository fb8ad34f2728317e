// Big structs passed and returned by value, twenty stack arguments and the stack alignment all arrive intact.
// trace: stir many_arguments misalignment
// expect: stir=20000 many_arguments=20000 misalignment=20000
#include <stdio.h>

#define TRACED __attribute__((noipa))

typedef unsigned long word;

struct block {
    word words[64];
};

TRACED struct block stir(struct block input, word salt)
{
    struct block output;
    for (int i = 0; i < 64; i++)
        output.words[i] = input.words[63 - i] * 31 + salt + i;
    return output;
}

// At most eight of the 28 arguments travel in registers.
TRACED word many_arguments(word a, word b, word c, word d, word e, word f, word g, word h, word i,
                           word j, word k, word l, word m, word n, word o, word p, word q, word r,
                           word s, word t, word u, word v, word w, word x, word y, word z, word aa,
                           word ab)
{
    word all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m,  n,
                  o, p, q, r, s, t, u, v, w, x, y, z, aa, ab};
    word digest = 0;
    for (int index = 0; index < 28; index++)
        digest = digest * 31 + all[index];
    return digest;
}

TRACED word misalignment(void)
{
    return (word)__builtin_frame_address(0) % 16;
}

int main(void)
{
    struct block block = {{1}};
    word digest = 0, misaligned = 0;
    for (int round = 0; round < 20000; round++) {
        block = stir(block, digest);
        const word *w = block.words;
        digest += many_arguments(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],
                                 w[11], w[12], w[13], w[14], w[15], w[16], w[17], w[18], w[19],
                                 w[20], w[21], w[22], w[23], w[24], w[25], w[26], w[27]);
        misaligned += misalignment();
    }
    printf("digest %lx misaligned %lu\n", digest, misaligned);
}

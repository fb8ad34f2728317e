// inih calls isspace, which reads a table through this function. In old versions of glibc, libc's
// constructor sets that table up, and ours runs before it. This one knows only white space.
#include <ctype.h>

enum { ZERO = 128 }; // glibc's table also takes the values of a signed char

static const unsigned short classes[ZERO + 256] = {
    [ZERO + '\t'] = _ISspace, [ZERO + '\n'] = _ISspace, [ZERO + '\v'] = _ISspace,
    [ZERO + '\f'] = _ISspace, [ZERO + '\r'] = _ISspace, [ZERO + ' '] = _ISspace,
};

const unsigned short **__ctype_b_loc(void)
{
    static const unsigned short *table = classes + ZERO;
    return &table;
}

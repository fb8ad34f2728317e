// Grows one of libc++'s strings from its short form to its long one. This is C because Debian
// cannot install libc++'s headers beside those of the libunwind that other tests need.
#include <stddef.h>

typedef struct {
    size_t words[3]; // all zero when empty
} String;

String *append(String *string, const char *text) __asm__(
    "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE6appendEPKc");

int main(void)
{
    static String string;
    append(&string, "short");
    append(&string, "-and-now-too-long-to-fit");
    return 0;
}

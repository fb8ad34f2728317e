// A call from generated code keeps its return address, and is counted.
// trace: helper
// expect: helper=100
// counted: helper=300
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
// push %rax; call *%rsi; pop %rcx; ret
static const unsigned char code[] = {0x50, 0xff, 0xd6, 0x59, 0xc3};
#else
// str x30, [sp, -16]!; blr x1; ldr x30, [sp], 16; ret
static const unsigned code[] = {0xf81f0ffe, 0xd63f0020, 0xf84107fe, 0xd65f03c0};
#endif

__attribute__((noipa)) unsigned helper(unsigned x)
{
    return x * 1000003 + 7;
}

int main(void)
{
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    unsigned (*generated)(unsigned, unsigned (*)(unsigned)) = (void *)page;
    unsigned value = 1;
    for (int i = 0; i < 100; i++)
        value = helper(generated(generated(value, helper), helper));
    printf("value %x\n", value);
}

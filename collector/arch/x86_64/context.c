#include "collector/arch/context.h"

#include "collector/arch/x86_64/frame.h"

enum { RBX = 3, RBP = 6, RSP = 7, R12 = 12, RIP = 16, KERNEL_SA_RESTORER = 0x04000000 };

const ArchConventions arch_conventions = {.pc = RIP,
                                          .sp = RSP,
                                          .frame_pointer = RBP,
                                          .stub_pushed = STUB_PUSHED,
                                          .system_call_size = 2,
                                          .system_call = {0x0f, 0x05}};

// Unwinders know a signal trampoline by these very bytes, if no FDE covers the byte before it.
void x86_signal_return(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        "    nop\n"
        "    .globl x86_signal_return\n"
        "    .hidden x86_signal_return\n"
        "x86_signal_return:\n"
        "    movq $15, %rax\n"
        "    syscall\n"
        ".popsection");

void arch_context_of_signal(Context *context, const ucontext_t *signal)
{
    static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < ELF_COLUMNS; i++)
        context->registers[i] = i < sizeof places ? signal->uc_mcontext.gregs[places[i]] : 0;
}

void arch_with_context(void (*job)(Context *, void *), void *argument)
{
    Context context = {0};
    __asm__ volatile("mov %%rbx, 8*%c1(%0)\n"
                     "mov %%rbp, 8*%c2(%0)\n"
                     "mov %%rsp, 8*%c3(%0)\n"
                     "mov %%r12, 8*%c4(%0)\n"
                     "mov %%r13, 8*%c4+8(%0)\n"
                     "mov %%r14, 8*%c4+16(%0)\n"
                     "mov %%r15, 8*%c4+24(%0)\n"
                     "lea 0(%%rip), %%rax\n"
                     "mov %%rax, 8*%c5(%0)"
                     :
                     : "c"(context.registers), "i"(RBX), "i"(RBP), "i"(RSP), "i"(R12), "i"(RIP)
                     : "rax", "memory");
    job(&context, argument);
}

const ucontext_t *arch_find_signal_context(const Context *context, Memory *memory)
{
    // glibc's trampoline has unwind data.
    (void)context, (void)memory;
    return NULL;
}

uintptr_t arch_strip_return_address(uintptr_t address)
{
    return address;
}

void arch_set_signal_return(KernelAction *action)
{
    action->flags |= KERNEL_SA_RESTORER;
    action->restorer = x86_signal_return;
}

#include "collector/arch/context.h"

enum { FP = 29, LR = 30, SP = 31, PC = 32 };

#define MOV_X8_SIGRETURN 0xd2801168U
#define SVC_0 0xd4000001U

const ArchConventions arch_conventions = {.pc = PC,
                                          .sp = SP,
                                          .frame_pointer = FP,
                                          .link = LR,
                                          .system_call_size = 4,
                                          .system_call = {0x01, 0x00, 0x00, 0xd4}};

void arch_context_of_signal(Context *context, const ucontext_t *signal)
{
    for (size_t i = 0; i <= LR; i++)
        context->registers[i] = signal->uc_mcontext.regs[i];
    context->registers[SP] = signal->uc_mcontext.sp;
    context->registers[PC] = signal->uc_mcontext.pc;
}

void arch_with_context(void (*job)(Context *, void *), void *argument)
{
    Context context = {0};
    __asm__ volatile("stp x19, x20, [%0, #8*19]\n"
                     "stp x21, x22, [%0, #8*21]\n"
                     "stp x23, x24, [%0, #8*23]\n"
                     "stp x25, x26, [%0, #8*25]\n"
                     "stp x27, x28, [%0, #8*27]\n"
                     "stp x29, x30, [%0, #8*29]\n"
                     "mov x16, sp\n"
                     "adr x17, .\n"
                     "stp x16, x17, [%0, #8*31]"
                     :
                     : "r"(context.registers)
                     : "x16", "x17", "memory");
    job(&context, argument);
}

const ucontext_t *arch_find_signal_context(const Context *context, Memory *memory)
{
    const uint32_t *code = (const uint32_t *)context->registers[PC];
    // The kernel's rt_sigframe begins with the siginfo.
    uintptr_t saved = context->registers[SP] + sizeof(siginfo_t);
    size_t size = offsetof(ucontext_t, uc_mcontext.pstate);
    bool is_trampoline = (uintptr_t)code % 4 == 0 &&
                         memory_is_readable(memory, (uintptr_t)code, 8) &&
                         code[0] == MOV_X8_SIGRETURN && code[1] == SVC_0;
    return is_trampoline && memory_is_readable(memory, saved, size) ? (const ucontext_t *)saved
                                                                    : NULL;
}

uintptr_t arch_strip_return_address(uintptr_t address)
{
    // xpaclri, which does nothing on a CPU without pointer authentication.
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

void arch_set_signal_return(KernelAction *action)
{
    // The kernel has its own trampoline in the vDSO.
    (void)action;
}

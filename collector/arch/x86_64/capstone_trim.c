// Keeps capstone's other architectures out of librecord.so: relocating their tables would cost
// every process start 2 ms. The linker takes these for the entry points that capstone's core refers
// to. They are weak, so a capstone that names them differently still links, only larger.

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LEAVE_OUT(architecture)                                                                    \
    int architecture##_global_init(void) __attribute__((weak, alias("unsupported")));              \
    int architecture##_option(void) __attribute__((weak, alias("unsupported")))
// NOLINTEND(bugprone-macro-parentheses)

__attribute__((used)) static int unsupported(void)
{
    enum { CS_ERR_ARCH = 2 };
    return CS_ERR_ARCH;
}

LEAVE_OUT(AArch64);
LEAVE_OUT(ARM);
LEAVE_OUT(BPF);
LEAVE_OUT(EVM);
LEAVE_OUT(M680X);
LEAVE_OUT(M68K);
LEAVE_OUT(MOS65XX);
LEAVE_OUT(Mips);
LEAVE_OUT(PPC);
LEAVE_OUT(RISCV);
LEAVE_OUT(SH);
LEAVE_OUT(Sparc);
LEAVE_OUT(SystemZ);
LEAVE_OUT(TMS320C64x);
LEAVE_OUT(TRICORE);
LEAVE_OUT(WASM);
LEAVE_OUT(XCore);

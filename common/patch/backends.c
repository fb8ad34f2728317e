// Apart from plan.c, so that the collector links only the back end that it names.
#include "common/patch/plan.h"

const PatchBackend *patch_backend_for(uint16_t elf_machine)
{
    switch (elf_machine) {
    case EM_X86_64:
        return &patch_backend_x86_64;
    case EM_AARCH64:
        return &patch_backend_aarch64;
    default:
        return NULL;
    }
}

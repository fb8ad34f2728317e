#include "tests/unit/support/patch_properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    check_elf_file(bytes, size);
    return 0;
}

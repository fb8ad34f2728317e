#include "tests/unit/support/patch_properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    check_code_patches(EM_AARCH64, bytes, size);
    return 0;
}

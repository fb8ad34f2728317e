// Any bytes as a list of names, as an expression, and as a symbol to hold against both.
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/symbols/demangle.h"
#include "symbolgen/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    int descriptor = memfd_create("names", 0);
    g_assert_true(write(descriptor, data, size) == (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor);
    g_autoptr(Selection) selection = selection_new();
    selection_add_file(selection, path, NULL);
    close(descriptor);
    if (text)
        selection_add_expression(selection, text, NULL);

    const char *symbols[] = {"main", "f.isra.0", "_ZNK2ns1AIiEltB3tagEi", text ? text : "g"};
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        g_autofree char *demangled = demangle(symbols[i]);
        const ListedName *listed = NULL;
        bool is_taken = selection_takes(selection, symbols[i], demangled, &listed);
        g_assert_true(is_taken || !listed);
    }
    return 0;
}

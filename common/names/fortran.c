#include "common/names/fortran.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Fortran's names begin with a letter, and gfortran writes them in lower case.
char *fortran_demangle(const char *symbol)
{
    static const char SEPARATOR[] = "_MOD_", NOTE[] = " [clone ";
    if (symbol[0] != '_' || symbol[1] != '_' || symbol[2] < 'a' || symbol[2] > 'z')
        return NULL;
    const char *module = symbol + 2, *module_end = strstr(module, SEPARATOR);
    const char *name = module_end ? module_end + strlen(SEPARATOR) : "";
    size_t name_length = strcspn(name, "."), size = strlen(symbol) + sizeof NOTE;
    char *text = name_length ? malloc(size) : NULL;
    const char *suffix = name + name_length;
    if (text)
        snprintf(text, size, "%.*s::%.*s%s%s%s", (int)(module_end - module), module,
                 (int)name_length, name, *suffix ? NOTE : "", suffix, *suffix ? "]" : "");
    return text;
}

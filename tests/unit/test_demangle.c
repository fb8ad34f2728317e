#include <glib.h>
#include <string.h>

#include "common/symbols/demangle.h"

static void test_names(void)
{
    const char *cases[][3] = {
        {"main", NULL, NULL},
        {"_Zebra", NULL, NULL},
        {"_ZNK2ns3Foo3barEi", "ns::Foo::bar(int) const", "ns::Foo::bar"},
        {"_Z1fIiEvT_", "void f<int>(int)", "f<int>"},
        {"_Z1fi.isra.0", "f(int) [clone .isra.0]", "f"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar", "mycrate::foo::bar"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *whole = demangle(cases[i][0]);
        g_autofree char *name = demangle_name_only(cases[i][0]);
        g_assert_cmpstr(whole, ==, cases[i][1]);
        g_assert_cmpstr(name, ==, cases[i][2]);
    }
}

static void test_long_name(void)
{
    g_autofree char *identifier = g_strnfill(50000, 'x');
    g_autofree char *symbol = g_strdup_printf("_Z50000%sv", identifier);
    g_autofree char *name = demangle_name_only(symbol);
    g_assert_cmpstr(name, ==, identifier);
}

static void test_deep_name_is_left_alone(void)
{
    g_autofree char *pointers = g_strnfill(60000, 'P');
    g_autofree char *symbol = g_strdup_printf("_Z1f%si", pointers);
    g_autofree char *name = demangle_or_copy(symbol);
    g_assert_cmpstr(name, ==, symbol);
}

static void test_exponential_name_is_left_alone(void)
{
    g_autoptr(GString) symbol = g_string_new("_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        g_string_append_printf(symbol, "S_IS%c_S%c_E", *digit, *digit);
    g_assert_null(demangle(symbol->str));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/demangle/names", test_names);
    g_test_add_func("/demangle/long", test_long_name);
    g_test_add_func("/demangle/deep", test_deep_name_is_left_alone);
    g_test_add_func("/demangle/exponential", test_exponential_name_is_left_alone);
    return g_test_run();
}

#include <string.h>

#include "common/symbols/demangle.h"
#include "common/symbols/name_match.h"
#include "common/symbols/short_names.h"

typedef const char *const Case[2]; // a symbol and its name

// Each name must also find its function again.
static void expect_together(const Case *cases, size_t count)
{
    g_autoptr(ShortNames) names = short_names_new();
    for (size_t i = 0; i < count; i++)
        short_names_add(names, cases[i][0]);
    for (size_t i = 0; i < count; i++) {
        g_assert_cmpstr(short_names_get(names, cases[i][0]), ==, cases[i][1]);
        g_autoptr(NameSet) set = name_set_new();
        name_set_add(set, cases[i][1], NULL);
        g_autofree char *demangled = demangle(cases[i][0]);
        if (!name_set_match(set, cases[i][0], demangled, NULL, NULL))
            g_error("'%s' does not fit %s", cases[i][1], demangled);
    }
}

#define EXPECT_TOGETHER(...)                                                                       \
    do {                                                                                           \
        static const Case CASES[] = {__VA_ARGS__};                                                 \
        expect_together(CASES, G_N_ELEMENTS(CASES));                                               \
    } while (0)

static void test_names_without_rivals(void)
{
    EXPECT_TOGETHER(
        {"parse.isra.0", "parse.isra.0"}, {"_ZN3eng5World4tickEf", "World::tick"},
        {"_ZN3eng5World4stepEf.isra.0", "World::step"},
        {"_ZN3eng5World4drawEf.part.0", "World::draw [part]"},
        {"_ZNSt6vectorIiSaIiEE6resizeEm", "vector<…>::resize"},
        {"_ZZN3eng5World8simulateEfENKUliE_clEi", "World::simulate::lambda#1"},
        {"_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc", "std::string::append"},
        {"_ZN4shop5labelB5cxx11Ei", "shop::label"}, {"_ZN3eng4lerpIiEET_S1_", "eng::lerp<…>"},
        {"_ZN12_GLOBAL__N_14stepEv", "step"}, {"_ZN1VltERKS_", "V::operator<"},
        {"_ZN1VclEv", "V::operator()"}, {"_ZN1VcvPKcEv", "V::operator char const*"},
        {"_Znam", "operator new[]"}, {"_ZN1VlsIiEEvT_", "V::operator<< <…>"},
        {"_Z4pickIiEPFvcET_", "pick<…>"}, {"_ZThn8_N1A1fEv", "thunk to A::f"},
        {"_ZN1A1fEv", "A::f"});
    EXPECT_TOGETHER({"__mesh_MOD_refine", "mesh::refine"}, {"__mesh_MOD_step.isra.0", "mesh::step"},
                    {"__mesh_MOD_step._omp_fn.0", "mesh::step [_omp_fn.0]"},
                    {"__mesh_MOD_", "__mesh_MOD_"}, {"___MOD_x", "___MOD_x"});
}

static void test_details_only_where_names_collide(void)
{
    EXPECT_TOGETHER({"_ZN1x1a5World4tickEv", "a::World::tick"},
                    {"_ZN1x1b5World4tickEv", "b::World::tick"},
                    {"_ZN1x1b5World4drawEv", "World::draw"});
    EXPECT_TOGETHER({"_ZNSt6vectorIiSaIiEE6resizeEm", "vector<int>::resize"},
                    {"_ZNSt6vectorIN3eng4BodyESaIS1_EE6resizeEm", "vector<Body>::resize"});
    EXPECT_TOGETHER({"_Z1fi", "f(int)"}, {"f", "f"},
                    {"_Z1fNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", "f(std::string)"});
    EXPECT_TOGETHER({"_Z1fN1a1TE", "f(a::T)"}, {"_Z1fN1b1TE", "f(b::T)"});
    EXPECT_TOGETHER({"_Z3get19VeryLongReadOptions16ColumnFamilyNameic", "get(…, int, …)"},
                    {"_Z3get19VeryLongReadOptions16ColumnFamilyNamelc", "get(…, long, …)"});
    EXPECT_TOGETHER({"_ZN1V2atEv", "V::at"}, {"_ZNK1V2atEv", "V::at(…) const"});
    EXPECT_TOGETHER({"_ZN1VD0Ev", "V::~V [deleting]"}, {"_ZN1VD2Ev", "V::~V [base]"});
    EXPECT_TOGETHER({"_Z1fi", "f"}, {"_Z1fi.constprop.0", "f [constprop.0]"});
}

static void test_rust(void)
{
    EXPECT_TOGETHER({"_ZN6shapes5twice17h0123456789abcdefE", "shapes::twice [h0123]"},
                    {"_ZN6shapes5twice17hfedcba9876543210E", "shapes::twice [hfedc]"},
                    {"_ZN6shapes4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
                     "shapes::main::closure"});
    EXPECT_TOGETHER({"_RINvCs1_6shapes5twicehEB2_", "shapes::twice<u8>"},
                    {"_RINvCs1_6shapes5twiceyEB2_", "shapes::twice<u64>"},
                    {"_RNvMCs1_6shapesNtB2_6Square4grow", "Square::grow"});
    EXPECT_TOGETHER(
        {"_ZN46_$LT$a..Square$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE",
         "<Square as Debug>::fmt"},
        {"_ZN48_$LT$a..Square$u20$as$u20$core..fmt..Display$GT$3fmt17h0123456789abcdefE",
         "<Square as Display>::fmt"},
        {"_ZN42_$LT$$RF$T$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE", "<&T>::fmt"});
}

static void test_a_name_never_changes(void)
{
    g_autoptr(ShortNames) names = short_names_new();
    g_assert_cmpstr(short_names_get(names, "_Z1fi"), ==, "f");
    g_assert_cmpstr(short_names_get(names, "_Z1fl"), ==, "f(long)");
    g_assert_cmpstr(short_names_get(names, "_Z1fi"), ==, "f");
}

static void test_full_names_are_told_apart(void)
{
    g_autoptr(ShortNames) names = short_names_new();
    short_names_add(names, "_ZN1VD0Ev");
    g_assert_cmpstr(short_names_get_full(names, "_ZN1VD1Ev"), ==, "V::~V() [complete]");
    g_assert_cmpstr(short_names_get_demangled(names, "_ZN1VD1Ev"), ==, "V::~V()");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/short/alone", test_names_without_rivals);
    g_test_add_func("/short/collisions", test_details_only_where_names_collide);
    g_test_add_func("/short/rust", test_rust);
    g_test_add_func("/short/lasting", test_a_name_never_changes);
    g_test_add_func("/short/full", test_full_names_are_told_apart);
    return g_test_run();
}

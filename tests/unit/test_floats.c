// Holds the float printer against glibc's correctly rounding strtod and printf.
#include <float.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>

#include "collector/arguments/floats.h"

#define LONG_DOUBLE_FORMAT (LDBL_MANT_DIG == 64 ? FLOAT_X87 : FLOAT_QUAD)

typedef unsigned __int128 Bits;

static char *print_bits(FloatFormat format, Bits bits)
{
    g_autofree void *scratch = g_malloc(float_scratch_size(format));
    char *text = g_malloc(FLOAT_TEXT_BYTES + 8);
    char *end = float_write(text, format, bits, scratch);
    g_assert_cmpint(end - text, <=, FLOAT_TEXT_BYTES);
    *end = '\0';
    return text;
}

static void expect_bits(FloatFormat format, Bits bits, const char *expected)
{
    g_autofree char *text = print_bits(format, bits);
    g_assert_cmpstr(text, ==, expected);
}

static void expect_double(double value, const char *expected)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    expect_bits(FLOAT_DOUBLE, bits, expected);
}

static void test_forms(void)
{
    expect_double(0.1, "0.1");
    expect_double(-0.0, "-0");
    expect_double(3, "3");
    expect_double(1200, "1200");
    expect_double(0.1 + 0.2, "0.30000000000000004");
    expect_double(0.0001, "0.0001");
    expect_double(2.5e-7, "2.5e-07");
    expect_double(1e15, "1000000000000000");
    expect_double(1e16, "1e+16");
    expect_double(1e23, "1e+23");
    expect_double(5e-324, "5e-324");
    expect_double(DBL_MIN, "2.2250738585072014e-308");
    expect_double(-DBL_MAX, "-1.7976931348623157e+308");
    expect_double(-INFINITY, "-inf");
    expect_double(NAN, "nan");
    expect_bits(FLOAT_SINGLE, 0x3dcccccd, "0.1");
    expect_bits(FLOAT_HALF, 0x7bff, "65500");
    expect_bits(FLOAT_HALF, 0x3555, "0.3333");
    expect_bits(FLOAT_X87, (Bits)0x3ffb << 64 | 0xcccccccccccccccd, "0.1");
    expect_bits(FLOAT_X87, 1, "4e-4951");
    expect_bits(FLOAT_QUAD, (Bits)0x3ffb999999999999 << 64 | 0x999999999999999a, "0.1");
    expect_bits(FLOAT_QUAD, (Bits)0x7ffeffffffffffff << 64 | UINT64_MAX,
                "1.189731495357231765085759326628007e+4932");
    expect_bits(FLOAT_QUAD, 1, "6e-4966");
}

static long double read_back(FloatFormat format, const char *text)
{
    return format == FLOAT_SINGLE   ? strtof(text, NULL)
           : format == FLOAT_DOUBLE ? strtod(text, NULL)
                                    : strtold(text, NULL);
}

static int significant_digits(const char *text)
{
    int count = 0;
    int without_trailing_zeros = 0;
    for (; *text && *text != 'e'; text++) {
        count += g_ascii_isdigit(*text) && (count || *text != '0');
        if (*text >= '1' && *text <= '9')
            without_trailing_zeros = count;
    }
    return without_trailing_zeros;
}

static void check_shortest(FloatFormat format, const void *bytes, size_t size, long double value)
{
    Bits bits = 0;
    memcpy(&bits, bytes, size);
    if (!isfinite(value))
        return;
    g_autofree char *text = print_bits(format, bits);
    g_assert_true(read_back(format, text) == value);
    int digits = significant_digits(text);
    if (digits > 1) {
        g_autofree char *shorter = g_strdup_printf("%.*Le", digits - 2, value);
        g_assert_true(read_back(format, shorter) != value);
    }
}

static void check_each_format(long double value)
{
    float single = (float)value;
    double twice = (double)value;
    check_shortest(FLOAT_SINGLE, &single, sizeof single, single);
    check_shortest(FLOAT_DOUBLE, &twice, sizeof twice, twice);
    check_shortest(LONG_DOUBLE_FORMAT, &value, LDBL_MANT_DIG == 64 ? 10 : 16, value);
}

static void test_shortest_that_reads_back(void)
{
    static const int EXPONENT_RANGES[] = {30, 150, 1080, 30, 150, 1080, 30, 16400};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int i = 0; i < 6000; i++) {
        int range = EXPONENT_RANGES[i % G_N_ELEMENTS(EXPONENT_RANGES)];
        long double fraction = g_rand_double(random) + ldexpl(g_rand_double(random), -53);
        check_each_format(ldexpl(fraction, g_rand_int_range(random, -range, range)));
    }
    for (int exponent = -1080; exponent < 1030; exponent++)
        check_each_format(ldexpl(1, exponent));
    for (int exponent = -330; exponent < 310; exponent++)
        check_each_format(powl(10, exponent));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/floats/forms", test_forms);
    g_test_add_func("/floats/shortest", test_shortest_that_reads_back);
    return g_test_run();
}

// Globs, quantities and text files.
#include <fnmatch.h>
#include <glib.h>
#include <unistd.h>

#include "common/base/glob.h"
#include "common/base/quantity.h"
#include "common/base/text_file.h"

#define REFUSED UINT64_MAX

static char *random_text(GRand *random, const char *const *pieces, int piece_count)
{
    GString *text = g_string_new("");
    for (int left = g_rand_int_range(random, 0, 6); left > 0; left--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, piece_count)]);
    return g_string_free(text, FALSE);
}

static void test_globs_agree_with_fnmatch(void)
{
    static const char *const PATTERNS[] = {"a",    "b",     "*",    "*",    "?",    "[ab]",
                                           "[!a]", "[a-c]", "[]a]", "[a-]", "[^b]", "\\*"};
    static const char *const LETTERS[] = {"a", "a", "b", "c", "]", "-", "*"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 30000; i++) {
        g_autofree char *pattern = random_text(random, PATTERNS, G_N_ELEMENTS(PATTERNS));
        g_autofree char *text = random_text(random, LETTERS, G_N_ELEMENTS(LETTERS));
        if (glob_matches(pattern, text) != (fnmatch(pattern, text, 0) == 0))
            g_error("'%s' against '%s'", pattern, text);
    }
    g_assert_true(glob_matches("a[b", "a[b"));
    g_autofree char *long_text = g_strnfill(65536, 'a');
    g_assert_false(glob_matches("*a*a*a*a*a*a*a*a*b", long_text));
}

static uint64_t duration(const char *text, uint64_t bare_unit_ns)
{
    uint64_t ns;
    return quantity_parse_duration(text, bare_unit_ns, &ns) ? ns : REFUSED;
}

static uint64_t parsed(bool (*parse)(const char *, uint64_t *), const char *text)
{
    uint64_t value;
    return parse(text, &value) ? value : REFUSED;
}

static void test_quantities(void)
{
    g_assert_cmpuint(duration("50us", 0), ==, 50000);
    g_assert_cmpuint(duration(" 1.5 S ", 0), ==, 1500000000);
    g_assert_cmpuint(duration("3\xc2\xb5s", 0), ==, 3000);
    g_assert_cmpuint(duration("2m", 0), ==, 120000000000);
    g_assert_cmpuint(duration(".25", 1000), ==, 250);
    g_assert_cmpuint(duration("0", 0), ==, 0);
    const char *bad[] = {"5", "", "us", "-1s", "1,5s", "1s2", "1 parsec", "99999999999h", "."};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_cmpuint(duration(bad[i], 0), ==, REFUSED);

    g_assert_cmpuint(parsed(quantity_parse_size, "2G"), ==, 2UL << 30);
    g_assert_cmpuint(parsed(quantity_parse_size, "1.5 KiB"), ==, 1536);
    g_assert_cmpuint(parsed(quantity_parse_size, "1.000"), ==, REFUSED);
    g_assert_cmpuint(parsed(quantity_parse_count, "1_000"), ==, 1000);
    g_assert_cmpuint(parsed(quantity_parse_count, "1.000"), ==, REFUSED);
    g_assert_cmpuint(parsed(quantity_parse_count, "18446744073709551616"), ==, REFUSED);

    bool on = false;
    g_assert_true(quantity_parse_switch("Yes", &on) && on);
    g_assert_true(quantity_parse_switch("OFF", &on) && !on);
    g_assert_false(quantity_parse_switch("yess", &on));
}

static void test_encodings(void)
{
    const char *typed = "f\r\n\xe2\x80\x9cg\xe2\x80\x9d\xc2\xa0\xf0\x9f\x98\x80\rh\xe2\x80\x8b";
    const char *encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(encodings); i++) {
        g_autofree char *marked = g_strconcat(i % 2 ? "\xef\xbb\xbf" : "", typed, NULL);
        size_t size;
        g_autofree char *bytes =
            g_convert(marked, -1, encodings[i / 2], "UTF-8", NULL, &size, NULL);
        Problem problem;
        g_autofree char *text = text_file_decode(bytes, size, "list", &problem);
        g_assert_cmpstr(text, ==, "f\n\"g\" \xf0\x9f\x98\x80\nh");
    }
}

static void test_unreadable_files(void)
{
    Problem problem;
    g_assert_null(text_file_decode("ab\ncd\0e", 7, "list", &problem));
    g_assert_cmpstr(problem.message, ==, "list:2: not a text file: it holds a NUL byte");
    g_assert_null(text_file_read("tests", &problem));
    g_assert_cmpstr(problem.message, ==, "tests: Is a directory");
}

static void test_lines_from_a_pipe(void)
{
    static const char TYPED[] = "  a ; note\n\n'b';\n# note\n\"c #d\" // note\ne#f\n{ g ; h };";
    const char *expected[] = {"a", "", "b", "", "c #d", "e#f", "{ g ; h }"};
    int ends[2];
    g_assert_cmpint(pipe(ends), ==, 0);
    g_assert_cmpint(write(ends[1], TYPED, strlen(TYPED)), ==, strlen(TYPED));
    close(ends[1]);
    Problem problem;
    g_autofree char *text = text_file_read_descriptor(ends[0], "stdin", &problem);
    close(ends[0]);
    char *cursor = text;
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        char *line = text_file_strip_comment(text_file_next_line(&cursor));
        g_assert_cmpstr(text_file_unquote(line), ==, expected[i]);
    }
    g_assert_null(text_file_next_line(&cursor));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/glob/fnmatch", test_globs_agree_with_fnmatch);
    g_test_add_func("/quantity/forms", test_quantities);
    g_test_add_func("/text-file/encodings", test_encodings);
    g_test_add_func("/text-file/unreadable", test_unreadable_files);
    g_test_add_func("/text-file/lines", test_lines_from_a_pipe);
    return g_test_run();
}

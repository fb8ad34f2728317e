#include <glib.h>
#include <stdlib.h>

#include "common/cli/csv.h"
#include "common/cli/nearest.h"
#include "common/cli/table.h"
#include "common/cli/terminal.h"
#include "common/cli/units.h"

static void assert_text(char *actual, const char *expected)
{
    g_assert_cmpstr(actual, ==, expected);
    g_free(actual);
}

static void test_escape(void)
{
    assert_text(terminal_escape("a\033[2J\n\177"), "a\\x1b[2J\\x0a\\x7f");
    assert_text(terminal_escape("größe \xff \xc2\x9b \xe4\xb8"),
                "größe \\xff \\xc2\\x9b \\xe4\\xb8");
}

static void test_shorten(void)
{
    assert_text(terminal_shorten("abcdefghijklmnop", 16), "abcdefghijklmnop");
    assert_text(terminal_shorten("abcdefghijklmnop", 12), "abcdef...nop");
    for (size_t width = 0; width < 16; width++) {
        g_autofree char *text = terminal_shorten("函数函数e\xcc\x81函数函数", width);
        g_assert_true(g_utf8_validate(text, -1, NULL));
        g_assert_cmpuint(terminal_text_width(text), <=, width);
    }
}

static void assert_table(const Table *table, size_t width, const char *expected)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    table_print_within(table, stream, width);
    fclose(stream);
    assert_text(text, expected);
}

static void test_table(void)
{
    g_autoptr(Table) table = table_new();
    table_add_column(table, "name", TABLE_NAME);
    table_add_column(table, "n", TABLE_RIGHT);
    table_add_column(table, "note", TABLE_LEFT);
    table_add(table, "函数\t");
    table_add_printf(table, "%d", 100);
    table_add(table, NULL);
    table_add(table, "abcdefghijklmnopqrstuvwxyz");
    table_take(table, units_count(7));
    table_add(table, "x");
    assert_table(table, 0,
                 "name                          n  note\n"
                 "函数\\x09                    100\n"
                 "abcdefghijklmnopqrstuvwxyz    7  x\n");
    assert_table(table, 32,
                 "name                     n  note\n"
                 "函数\\x09               100\n"
                 "abcdefghijkl...uvwxyz    7  x\n");
}

static void test_csv(void)
{
    char *text = NULL;
    size_t size = 0;
    CsvWriter csv = {.stream = open_memstream(&text, &size)};
    csv_headings(&csv, "a,b");
    const char *cells[] = {"f(a, \"b\")", "=1+1", " @x", "-1", "-1+A1", NULL, "\t=1"};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        csv_text(&csv, cells[i]);
    csv_unsigned(&csv, UINT64_MAX);
    csv_end_row(&csv);
    fclose(csv.stream);
    assert_text(text, "a,b\r\n"
                      "\"f(a, \"\"b\"\")\",'=1+1,' @x,-1,'-1+A1,,\\x09=1,18446744073709551615\r\n");
}

static void test_units(void)
{
    assert_text(units_duration(0), "0 ns");
    assert_text(units_duration(999), "999 ns");
    assert_text(units_duration(9996), "10.0 us");
    assert_text(units_duration(999600), "1.00 ms");
    assert_text(units_duration(-200.1e6), "-200 ms");
    assert_text(units_duration(1200e9), "20.0 min");
    assert_text(units_size(1536), "1.50 KiB");
    assert_text(units_count(123), "123");
    assert_text(units_count(1234567), "1,234,567");
}

static char *hint_for(const char *wanted)
{
    const char *names[] = {"main",  "sqlite3_step", "Parser::parse",     "parse_all",
                           "parse", "parse",        "reparse_everything"};
    g_autoptr(Nearest) nearest = nearest_new(wanted);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        nearest_offer(nearest, names[i]);
    return nearest_hint(nearest);
}

static void test_nearest(void)
{
    assert_text(hint_for("SQLITE_STEP"), "; did you mean sqlite3_step?");
    assert_text(hint_for("prase"), "; did you mean parse, parse_all or Parser::parse?");
    assert_text(hint_for("zzzzzz"), "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cli/escape", test_escape);
    g_test_add_func("/cli/shorten", test_shorten);
    g_test_add_func("/cli/table", test_table);
    g_test_add_func("/cli/csv", test_csv);
    g_test_add_func("/cli/units", test_units);
    g_test_add_func("/cli/nearest", test_nearest);
    return g_test_run();
}

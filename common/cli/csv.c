#include "common/cli/csv.h"

#include <inttypes.h>
#include <string.h>

#include "common/cli/terminal.h"

static void start_cell(CsvWriter *csv)
{
    if (csv->in_row)
        fputc(',', csv->stream);
    csv->in_row = true;
}

static bool looks_like_formula(const char *text)
{
    text += strspn(text, " ");
    if (text[0] == '-' && g_ascii_isdigit(text[1]))
        return text[1 + strspn(text + 1, "0123456789.")] != '\0';
    return *text && strchr("=+-@", *text);
}

void csv_text(CsvWriter *csv, const char *text)
{
    g_autofree char *safe = terminal_escape(text ? text : "");
    // Spreadsheets in many locales split at semicolons.
    bool quoted = strpbrk(safe, ",;\"") != NULL;
    start_cell(csv);
    if (quoted)
        fputc('"', csv->stream);
    if (looks_like_formula(safe))
        fputc('\'', csv->stream);
    for (const char *c = safe; *c; c++) {
        if (*c == '"')
            fputc('"', csv->stream);
        fputc(*c, csv->stream);
    }
    if (quoted)
        fputc('"', csv->stream);
}

void csv_unsigned(CsvWriter *csv, uint64_t number)
{
    csv_number(csv, "%" PRIu64, number);
}

void csv_number(CsvWriter *csv, const char *format, ...)
{
    start_cell(csv);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(csv->stream, format, arguments);
    va_end(arguments);
}

void csv_end_row(CsvWriter *csv)
{
    fputs("\r\n", csv->stream);
    csv->in_row = false;
}

void csv_headings(CsvWriter *csv, const char *headings)
{
    start_cell(csv);
    fputs(headings, csv->stream);
    csv_end_row(csv);
}

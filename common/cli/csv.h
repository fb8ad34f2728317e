// CSV as RFC 4180 has it: commas, CRLF, and quotes where a cell needs them.
//
//     CsvWriter csv = {.stream = stdout};
//     csv_text(&csv, name);
//     csv_unsigned(&csv, count);
//     csv_end_row(&csv);
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    bool in_row;
} CsvWriter;

// Text of any origin; NULL is an empty cell. What a spreadsheet would run as a formula gets an
// apostrophe in front, unless it is a plain number. Control characters become \xHH.
void csv_text(CsvWriter *csv, const char *text);
void csv_unsigned(CsvWriter *csv, uint64_t number);
// Any other number, such as "%.2f" or a signed one. The result is written as it is.
void csv_number(CsvWriter *csv, const char *format, ...) G_GNUC_PRINTF(2, 3);
void csv_end_row(CsvWriter *csv);
// A whole row of headings, given with commas between them.
void csv_headings(CsvWriter *csv, const char *headings);

// Runs a frame's CFI program, keeping only the rules that locate the return address.
#pragma once

#include "common/elf/frames.h"

typedef enum {
    ELF_RETURN_IN_PLACE, // in its own register
    ELF_RETURN_SAVED,    // in memory, at the CFA plus `return_offset`
    ELF_RETURN_UNDEFINED,
    ELF_RETURN_ELSEWHERE, // in another register, or given by an expression
} ElfReturnRule;

enum { ELF_CFA_BY_EXPRESSION = -1, ELF_ROWS_MAX_REMEMBERED = 8 };

typedef struct {
    int cfa_register; // a DWARF number, or ELF_CFA_BY_EXPRESSION
    int64_t cfa_offset;
    ElfReturnRule return_rule;
    int64_t return_offset;
} ElfRules;

typedef struct {
    // The current row.
    uint64_t start;
    uint64_t end;
    ElfRules rules;

    const ElfFrame *frame;
    ElfCursor program;
    ElfRules initial;
    ElfRules remembered[ELF_ROWS_MAX_REMEMBERED];
    size_t remembered_count;
} ElfRows;

// Borrows the frame, and stands before its first row.
void elf_rows_begin(ElfRows *rows, const ElfFrame *frame);
// Returns false after the last row, and at an instruction that it cannot follow.
bool elf_rows_next(ElfRows *rows);
// Moves forward to the row that covers `address`.
bool elf_rows_seek(ElfRows *rows, uint64_t address);

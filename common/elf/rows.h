// Runs a frame's CFI program, keeping the rules that locate the return address, and on request
// those of every general register.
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

typedef enum {
    ELF_RULE_SAME,
    ELF_RULE_UNDEFINED,
    ELF_RULE_AT_OFFSET, // from the CFA
    ELF_RULE_IS_OFFSET,
    ELF_RULE_IN_REGISTER, // whose number is `offset`
    ELF_RULE_AT_EXPRESSION,
    ELF_RULE_IS_EXPRESSION,
} ElfRuleKind;

typedef struct {
    uint8_t kind; // an ElfRuleKind
    uint8_t column;
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression;
    };
} ElfRule;

// Enough for the general registers and the pc of either CPU. The last rule is the CFA's expression.
enum { ELF_COLUMNS = 33, ELF_CFA_COLUMN = ELF_COLUMNS };

typedef struct {
    ElfRule rules[ELF_COLUMNS + 1];
} ElfColumnRules;

typedef struct {
    ElfColumnRules current;
    ElfColumnRules initial;
    ElfColumnRules remembered[ELF_ROWS_MAX_REMEMBERED];
} ElfColumns;

typedef struct {
    // The current row.
    uint64_t start;
    uint64_t end;
    ElfRules rules;

    ElfColumns *columns; // may be NULL
    const ElfFrame *frame;
    ElfCursor program;
    ElfRules initial;
    ElfRules remembered[ELF_ROWS_MAX_REMEMBERED];
    size_t remembered_count;
} ElfRows;

// Borrows the frame, and stands before its first row.
void elf_rows_begin(ElfRows *rows, const ElfFrame *frame);
// Likewise, and keeps every register's rule in `columns->current`.
void elf_rows_begin_columns(ElfRows *rows, const ElfFrame *frame, ElfColumns *columns);
// Returns false after the last row, and at an instruction that it cannot follow.
bool elf_rows_next(ElfRows *rows);
// Moves forward to the row that covers `address`.
bool elf_rows_seek(ElfRows *rows, uint64_t address);

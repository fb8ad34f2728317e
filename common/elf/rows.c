#include "common/elf/rows.h"

// DWARF 5, section 7.24, and the GNU extensions.
enum {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    // These three hold an operand in their low bits.
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

static int64_t scaled(const ElfRows *rows, uint64_t factored)
{
    return (int64_t)(factored * (uint64_t)rows->frame->data_alignment);
}

static ElfReturnRule return_rule_of(ElfRuleKind kind)
{
    if (kind == ELF_RULE_SAME)
        return ELF_RETURN_IN_PLACE;
    if (kind == ELF_RULE_AT_OFFSET)
        return ELF_RETURN_SAVED;
    return kind == ELF_RULE_UNDEFINED ? ELF_RETURN_UNDEFINED : ELF_RETURN_ELSEWHERE;
}

static void put_rule(ElfRows *rows, uint64_t column, ElfRule rule)
{
    if (column == rows->frame->return_column) {
        rows->rules.return_rule = return_rule_of(rule.kind);
        rows->rules.return_offset = rule.kind == ELF_RULE_AT_OFFSET ? rule.offset : 0;
    }
    if (rows->columns && column < ELF_COLUMNS) {
        rule.column = column;
        rows->columns->current.rules[column] = rule;
    }
}

static void set_rule(ElfRows *rows, uint64_t column, ElfRuleKind kind, int64_t offset)
{
    put_rule(rows, column, (ElfRule){kind, .offset = offset});
}

static ElfRule take_expression(ElfCursor *program, ElfRuleKind kind)
{
    ElfCursor block = elf_cursor_take(program, elf_cursor_uleb128(program));
    return (ElfRule){kind, .expression_size = block.left, .expression = block.bytes};
}

static void restore_rule(ElfRows *rows, uint64_t column)
{
    if (column == rows->frame->return_column) {
        rows->rules.return_rule = rows->initial.return_rule;
        rows->rules.return_offset = rows->initial.return_offset;
    }
    if (rows->columns && column < ELF_COLUMNS)
        rows->columns->current.rules[column] = rows->columns->initial.rules[column];
}

// The instructions whose first operand is a column.
static bool run_column_instruction(ElfRows *rows, uint8_t opcode)
{
    ElfCursor *program = &rows->program;
    uint64_t column = elf_cursor_uleb128(program);
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
        set_rule(rows, column, ELF_RULE_AT_OFFSET, scaled(rows, elf_cursor_uleb128(program)));
        return true;
    case CFA_OFFSET_EXTENDED_SF:
        set_rule(rows, column, ELF_RULE_AT_OFFSET, scaled(rows, elf_cursor_sleb128(program)));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_rule(rows, column);
        return true;
    case CFA_UNDEFINED:
        set_rule(rows, column, ELF_RULE_UNDEFINED, 0);
        return true;
    case CFA_SAME_VALUE:
        set_rule(rows, column, ELF_RULE_SAME, 0);
        return true;
    case CFA_REGISTER: {
        uint64_t other = elf_cursor_uleb128(program);
        set_rule(rows, column, other == column ? ELF_RULE_SAME : ELF_RULE_IN_REGISTER,
                 (int64_t)other);
        return true;
    }
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_rule(rows, column, ELF_RULE_IS_OFFSET,
                 scaled(rows, elf_cursor_leb128(program, opcode == CFA_VAL_OFFSET_SF)));
        return true;
    case CFA_EXPRESSION:
        put_rule(rows, column, take_expression(program, ELF_RULE_AT_EXPRESSION));
        return true;
    case CFA_VAL_EXPRESSION:
        put_rule(rows, column, take_expression(program, ELF_RULE_IS_EXPRESSION));
        return true;
    default:
        return false;
    }
}

static bool run_rule_instruction(ElfRows *rows, uint8_t opcode)
{
    ElfCursor *program = &rows->program;
    ElfRules *rules = &rows->rules;
    switch (opcode) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE:
        return true;
    case CFA_GNU_ARGS_SIZE:
        elf_cursor_uleb128(program);
        return true;
    case CFA_REMEMBER_STATE:
        if (rows->remembered_count == ELF_ROWS_MAX_REMEMBERED)
            return false;
        if (rows->columns)
            rows->columns->remembered[rows->remembered_count] = rows->columns->current;
        rows->remembered[rows->remembered_count++] = *rules;
        return true;
    case CFA_RESTORE_STATE:
        if (!rows->remembered_count)
            return false;
        *rules = rows->remembered[--rows->remembered_count];
        if (rows->columns)
            rows->columns->current = rows->columns->remembered[rows->remembered_count];
        return true;
    case CFA_DEF_CFA:
        rules->cfa_register = (uint16_t)elf_cursor_uleb128(program);
        rules->cfa_offset = (int64_t)elf_cursor_uleb128(program);
        return true;
    case CFA_DEF_CFA_SF:
        rules->cfa_register = (uint16_t)elf_cursor_uleb128(program);
        rules->cfa_offset = scaled(rows, elf_cursor_sleb128(program));
        return true;
    case CFA_DEF_CFA_REGISTER:
        rules->cfa_register = (uint16_t)elf_cursor_uleb128(program);
        return true;
    case CFA_DEF_CFA_OFFSET:
        rules->cfa_offset = (int64_t)elf_cursor_uleb128(program);
        return true;
    case CFA_DEF_CFA_OFFSET_SF:
        rules->cfa_offset = scaled(rows, elf_cursor_sleb128(program));
        return true;
    case CFA_DEF_CFA_EXPRESSION: {
        ElfRule rule = take_expression(program, ELF_RULE_IS_EXPRESSION);
        if (rows->columns)
            rows->columns->current.rules[ELF_CFA_COLUMN] = rule;
        rules->cfa_register = ELF_CFA_BY_EXPRESSION;
        return true;
    }
    default:
        return run_column_instruction(rows, opcode);
    }
}

static bool run_instruction(ElfRows *rows)
{
    ElfCursor *program = &rows->program;
    uint8_t opcode = elf_cursor_byte(program);
    uint8_t operand = opcode & CFA_OPERAND_MASK;
    uint64_t step = rows->frame->code_alignment;
    if (opcode >= CFA_RESTORE)
        restore_rule(rows, operand);
    else if (opcode >= CFA_OFFSET)
        set_rule(rows, operand, ELF_RULE_AT_OFFSET, scaled(rows, elf_cursor_uleb128(program)));
    else if (opcode >= CFA_ADVANCE_LOC)
        rows->end += step * operand;
    else if (opcode >= CFA_ADVANCE_LOC1 && opcode <= CFA_ADVANCE_LOC4)
        rows->end += step * elf_cursor_unsigned(program, 1 << (opcode - CFA_ADVANCE_LOC1));
    else if (opcode == CFA_SET_LOC)
        rows->end = elf_cursor_pointer(program, rows->frame->pointer_encoding);
    else if (!run_rule_instruction(rows, opcode))
        program->failed = true;
    return !program->failed;
}

void elf_rows_begin(ElfRows *rows, const ElfFrame *frame)
{
    elf_rows_begin_columns(rows, frame, NULL);
}

void elf_rows_begin_columns(ElfRows *rows, const ElfFrame *frame, ElfColumns *columns)
{
    rows->columns = columns;
    if (columns)
        columns->initial = columns->current = (ElfColumnRules){0};
    rows->frame = frame;
    rows->program = frame->initial_instructions;
    rows->initial = rows->rules = (ElfRules){.cfa_register = ELF_CFA_BY_EXPRESSION};
    rows->remembered_count = 0;
    rows->end = frame->start;
    while (rows->program.left && run_instruction(rows))
        continue;
    if (!rows->program.failed)
        rows->program = frame->instructions;
    rows->initial = rows->rules;
    if (columns)
        columns->initial = columns->current;
    rows->start = rows->end = frame->start;
}

bool elf_rows_next(ElfRows *rows)
{
    if (rows->end >= rows->frame->end || rows->program.failed)
        return false;
    rows->start = rows->end;
    while (rows->end == rows->start && rows->program.left)
        if (!run_instruction(rows))
            return false;
    if (rows->end <= rows->start || rows->end > rows->frame->end)
        rows->end = rows->frame->end;
    return true;
}

bool elf_rows_seek(ElfRows *rows, uint64_t address)
{
    while (address >= rows->end)
        if (!elf_rows_next(rows))
            return false;
    return address >= rows->start;
}

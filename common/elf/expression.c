#include "common/elf/expression.h"

// DWARF 5, section 7.7.1.
enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

enum { STACK_SIZE = 32, MOST_STEPS = 256 };

typedef struct {
    ElfCursor whole;
    ElfCursor program; // any fault marks it as failed
    const ElfMachine *machine;
    uint64_t stack[STACK_SIZE];
    size_t depth;
} Evaluation;

static void push(Evaluation *run, uint64_t value)
{
    if (run->depth == STACK_SIZE)
        run->program.failed = true;
    else
        run->stack[run->depth++] = value;
}

static uint64_t peek(Evaluation *run, size_t index)
{
    run->program.failed |= index >= run->depth;
    return index < run->depth ? run->stack[run->depth - 1 - index] : 0;
}

static uint64_t pop(Evaluation *run)
{
    uint64_t value = peek(run, 0);
    run->depth -= run->depth != 0;
    return value;
}

static uint64_t read_constant(ElfCursor *program, size_t size, bool is_signed)
{
    unsigned unused = 64 - 8 * size;
    uint64_t value = elf_cursor_unsigned(program, size);
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value;
}

static void push_register(Evaluation *run, uint64_t number)
{
    uint64_t offset = elf_cursor_sleb128(&run->program);
    if (number < run->machine->register_count)
        push(run, run->machine->registers[number] + offset);
    else
        run->program.failed = true;
}

static void dereference(Evaluation *run, size_t size)
{
    uint64_t address = pop(run), value;
    if (size < 1 || size > 8 || !run->machine->read(run->machine->context, address, &value))
        run->program.failed = true;
    else
        push(run, value & UINT64_MAX >> (64 - 8 * size));
}

static void branch(Evaluation *run, bool is_taken)
{
    uint64_t distance = read_constant(&run->program, 2, true);
    uint64_t target = run->whole.left - run->program.left + distance;
    if (!is_taken || run->program.failed)
        return;
    run->program = run->whole;
    elf_cursor_take(&run->program, target);
}

static uint64_t combine(Evaluation *run, uint8_t operation)
{
    uint64_t right = pop(run), left = pop(run);
    switch (operation) {
    case OP_AND:
        return left & right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_OR:
        return left | right;
    case OP_PLUS:
        return left + right;
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_SHRA:
        return (int64_t)left >> (right < 64 ? right : 63);
    case OP_XOR:
        return left ^ right;
    case OP_EQ:
        return left == right;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    case OP_GT:
        return (int64_t)left > (int64_t)right;
    case OP_LE:
        return (int64_t)left <= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
    case OP_NE:
        return left != right;
    default:
        run->program.failed = true;
        return 0;
    }
}

static void run_operation(Evaluation *run, uint8_t operation)
{
    ElfCursor *program = &run->program;
    switch (operation) {
    case OP_LIT0 ... OP_LIT31:
        push(run, operation - OP_LIT0);
        break;
    case OP_CONST1U ... OP_CONST8S:
        push(run, read_constant(program, 1 << (operation - OP_CONST1U) / 2, operation & 1));
        break;
    case OP_CONSTU:
    case OP_CONSTS:
        push(run, elf_cursor_leb128(program, operation == OP_CONSTS));
        break;
    case OP_BREG0 ... OP_BREG31:
        push_register(run, operation - OP_BREG0);
        break;
    case OP_BREGX:
        push_register(run, elf_cursor_uleb128(program));
        break;
    case OP_DEREF:
    case OP_DEREF_SIZE:
        dereference(run, operation == OP_DEREF ? 8 : elf_cursor_byte(program));
        break;
    case OP_DUP:
    case OP_OVER:
        push(run, peek(run, operation == OP_OVER));
        break;
    case OP_PICK:
        push(run, peek(run, elf_cursor_byte(program)));
        break;
    case OP_DROP:
        pop(run);
        break;
    case OP_SWAP: {
        uint64_t top = pop(run), next = pop(run);
        push(run, top);
        push(run, next);
        break;
    }
    case OP_NEG:
        push(run, -pop(run));
        break;
    case OP_NOT:
        push(run, ~pop(run));
        break;
    case OP_PLUS_UCONST:
        push(run, pop(run) + elf_cursor_uleb128(program));
        break;
    case OP_BRA:
    case OP_SKIP:
        branch(run, operation == OP_SKIP || pop(run));
        break;
    case OP_NOP:
        break;
    default:
        push(run, combine(run, operation));
    }
}

bool elf_expression_run(ElfCursor program, const ElfMachine *machine, uint64_t first,
                        uint64_t *result)
{
    Evaluation run = {program, program, machine, {first}, 1};
    for (int step = 0; run.program.left && !run.program.failed; step++) {
        if (step == MOST_STEPS)
            return false;
        run_operation(&run, elf_cursor_byte(&run.program));
    }
    *result = pop(&run);
    return !run.program.failed;
}

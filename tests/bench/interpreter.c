// A stack machine whose profile is skewed, for the compiler to learn from. Prints a checksum.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { PUSH, ADD, MULTIPLY, MIX, LOOK_UP, STORE, DROP };
enum { CODE_SIZE = 256, TABLE_SIZE = 1024, STACK_SIZE = 64 };

typedef struct {
    uint64_t stack[STACK_SIZE];
    unsigned depth;
    uint64_t keys[TABLE_SIZE], values[TABLE_SIZE];
    uint64_t faults;
} Machine;

static void recover(Machine *machine)
{
    for (unsigned i = 0; i < STACK_SIZE / 2; i++)
        machine->stack[i] ^= machine->stack[STACK_SIZE - 1 - i] % (machine->faults + i + 1);
    if (++machine->faults == UINT64_MAX)
        fprintf(stderr, "too many faults at depth %u\n", machine->depth);
    machine->depth = STACK_SIZE / 2;
}

static void push(Machine *machine, uint64_t value)
{
    if (machine->depth == STACK_SIZE)
        recover(machine);
    machine->stack[machine->depth++] = value;
}

static uint64_t pop(Machine *machine)
{
    if (!machine->depth)
        recover(machine);
    return machine->stack[--machine->depth];
}

static uint64_t *find(Machine *machine, uint64_t key)
{
    size_t slot = key % 61;
    while (machine->keys[slot] && machine->keys[slot] != key % 61 + 1)
        slot = (slot + 1) % TABLE_SIZE;
    machine->keys[slot] = key % 61 + 1;
    return &machine->values[slot];
}

static void step(Machine *machine, uint8_t operation, uint64_t operand)
{
    uint64_t top = operation == PUSH ? operand : pop(machine);
    if (operation == ADD)
        top += pop(machine);
    else if (operation == MULTIPLY)
        top *= pop(machine) | 1;
    else if (operation == MIX)
        top ^= top >> 29;
    else if (operation == LOOK_UP)
        top += *find(machine, top);
    else if (operation == STORE)
        *find(machine, operand) = top;
    if (operation != DROP)
        push(machine, top);
}

int main(int argc, char **argv)
{
    static const uint8_t skewed[] = {PUSH, PUSH, PUSH, PUSH, PUSH,     PUSH, ADD,     ADD,
                                     ADD,  ADD,  MIX,  MIX,  MULTIPLY, DROP, LOOK_UP, STORE};
    static Machine machine;
    uint8_t code[CODE_SIZE];
    for (uint64_t i = 0; i < CODE_SIZE; i++)
        code[i] = skewed[i * 0x9e3779b97f4a7c15 >> 60];
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--)
        for (size_t i = 0; i < CODE_SIZE; i++)
            step(&machine, code[i], round + i);
    printf("%lu\n", pop(&machine));
    return 0;
}

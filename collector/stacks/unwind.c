#include "collector/stacks/unwind.h"

#include <string.h>

#include "collector/arch/arch.h"
#include "collector/output/listed_addresses.h"
#include "collector/stacks/frame_rules.h"
#include "collector/system/pages.h"
#include "collector/trace/frames.h"
#include "collector/trace/probe.h"
#include "common/elf/expression.h"
#include "context.h"

enum {
    CACHE_BITS = 11,
    WORK_STACK_SIZE = 64 << 10,
    // The collector's frames take steps too.
    MOST_STEPS = 4 * JOURNAL_STACK_DEPTH,
    LARGEST_GUESSED_FRAME = 1 << 20,
};

// There are as many as threads have ever unwound at the same moment.
struct Unwinder {
    Stack stack;
    bool is_busy;
    struct Unwinder *next;
    void (*job)(Unwinder *, void *);
    void *argument;
    const CodeMap *map;
    Context context;
    bool is_at_instruction; // else the pc is a return address
    bool is_own;            // the context was not interrupted, so it is in no probe's body
    uintptr_t callee;       // the address shown for the frame just left; 0 if it was hidden
    Memory memory;
    Trail trail;
    uint64_t cached_generation;
    uintptr_t cached[1 << CACHE_BITS];
    FrameRules frame_rules[1 << CACHE_BITS];
    _Alignas(64) char work_stack[WORK_STACK_SIZE];
};

typedef enum { STEP_TAKEN, STEP_OUTERMOST, STEP_FAILED } Step;

static Unwinder *unwinders;

static Unwinder *claim(void)
{
    Unwinder *first = __atomic_load_n(&unwinders, __ATOMIC_ACQUIRE);
    for (Unwinder *unwinder = first; unwinder; unwinder = unwinder->next)
        if (!__atomic_exchange_n(&unwinder->is_busy, true, __ATOMIC_ACQUIRE))
            return unwinder;
    Unwinder *added = pages_allocate(sizeof *added);
    if (!added)
        return NULL;
    added->is_busy = true;
    do
        added->next = first;
    while (!__atomic_compare_exchange_n(&unwinders, &first, added, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE));
    return added;
}

static void run_job(void *argument)
{
    Unwinder *unwinder = argument;
    unwinder->job(unwinder, unwinder->argument);
}

void unwind_lend(void (*job)(Unwinder *, void *), void *argument)
{
    Unwinder *unwinder = claim();
    if (!unwinder)
        return;
    unwinder->job = job;
    unwinder->argument = argument;
    arch_run_isolated(run_job, unwinder, unwinder->work_stack + WORK_STACK_SIZE);
    __atomic_store_n(&unwinder->is_busy, false, __ATOMIC_RELEASE);
}

void unwind_restart_after_fork(void)
{
    code_map_restart_after_fork();
    for (Unwinder *unwinder = unwinders; unwinder; unwinder = unwinder->next) {
        if (unwinder->is_busy)
            unwinder->cached_generation = 0;
        unwinder->is_busy = false;
    }
}

static bool read_word(void *memory, uint64_t address, uint64_t *value)
{
    if (!memory_is_readable(memory, address, sizeof *value))
        return false;
    __builtin_memcpy(value, (const void *)address, sizeof *value);
    return true;
}

static bool evaluate(Unwinder *unwinder, const ElfRule *rule, uint64_t cfa, uint64_t *value)
{
    ElfMachine machine = {unwinder->context.registers, ELF_COLUMNS, read_word, &unwinder->memory};
    ElfCursor program = {.bytes = rule->expression, .left = rule->expression_size};
    return elf_expression_run(program, &machine, cfa, value);
}

static bool apply(Unwinder *unwinder, const ElfRule *rule, uint64_t cfa, uint64_t *value)
{
    switch (rule->kind) {
    case ELF_RULE_AT_OFFSET:
        return read_word(&unwinder->memory, cfa + rule->offset, value);
    case ELF_RULE_IS_OFFSET:
        *value = cfa + rule->offset;
        return true;
    case ELF_RULE_IN_REGISTER:
        *value =
            (uint64_t)rule->offset < ELF_COLUMNS ? unwinder->context.registers[rule->offset] : 0;
        return true;
    case ELF_RULE_AT_EXPRESSION:
        return evaluate(unwinder, rule, cfa, value) && read_word(&unwinder->memory, *value, value);
    case ELF_RULE_IS_EXPRESSION:
        return evaluate(unwinder, rule, cfa, value);
    default:
        *value = 0;
        return true;
    }
}

static void return_to(Unwinder *unwinder, uint64_t address)
{
    unwinder->context.registers[arch_conventions.pc] = arch_strip_return_address(address);
    unwinder->is_at_instruction = false;
}

// Comes before the step changes the registers.
static void mark_trail(Unwinder *unwinder, const FrameRules *frame_rules, uint64_t cfa,
                       const uint64_t *values)
{
    Trail *trail = &unwinder->trail;
    uint8_t frame_pointer = arch_conventions.frame_pointer;
    if (frame_rules->cfa_register == frame_pointer)
        trail_note_frame_pointer(trail, unwinder->context.registers[frame_pointer]);
    else if (frame_rules->cfa_register != arch_conventions.sp)
        trail->is_lost = true;
    // Only the first frame can have its return address in a register.
    bool knows_return = unwinder->is_at_instruction;
    for (size_t i = 0; i < frame_rules->rule_count; i++) {
        const ElfRule *rule = &frame_rules->rules[i];
        bool is_return = rule->column == frame_rules->return_column;
        knows_return |= is_return;
        if (is_return && rule->kind == ELF_RULE_UNDEFINED)
            trail->is_whole = true;
        else if (is_return && rule->kind == ELF_RULE_AT_OFFSET)
            trail_note_word(trail, cfa + rule->offset, values[i]);
        else if (rule->column == frame_pointer && rule->kind == ELF_RULE_AT_OFFSET)
            trail->frame_pointer_place = cfa + rule->offset;
        else if (is_return || rule->column == frame_pointer || rule->column == arch_conventions.sp)
            trail->is_lost = true;
    }
    trail->is_lost |= !knows_return || frame_rules->is_signal_frame;
}

static Step follow_rules(Unwinder *unwinder, const FrameRules *frame_rules)
{
    uint64_t *registers = unwinder->context.registers;
    uint64_t cfa, values[ELF_COLUMNS];
    if (frame_rules->cfa_register != ELF_CFA_BY_EXPRESSION)
        cfa = registers[frame_rules->cfa_register] + frame_rules->cfa.offset;
    else if (!evaluate(unwinder, &frame_rules->cfa, 0, &cfa))
        return STEP_FAILED;
    size_t count = frame_rules->rule_count;
    for (size_t i = 0; i < count; i++) {
        if (apply(unwinder, &frame_rules->rules[i], cfa, &values[i]))
            continue;
        if (frame_rules->rules[i].column == frame_rules->return_column)
            return STEP_FAILED;
        // In an epilogue, a register that is restored already may keep a rule that is stale.
        values[i] = registers[frame_rules->rules[i].column];
        unwinder->trail.is_lost = true;
    }
    if (!unwinder->trail.is_lost)
        mark_trail(unwinder, frame_rules, cfa, values);
    registers[arch_conventions.sp] = cfa;
    for (size_t i = 0; i < count; i++)
        registers[frame_rules->rules[i].column] = values[i];
    return_to(unwinder, registers[frame_rules->return_column]);
    unwinder->is_at_instruction = frame_rules->is_signal_frame;
    return registers[arch_conventions.pc] ? STEP_TAKEN : STEP_OUTERMOST;
}

// A traced function that has made a tail call has no frame any more, but its call goes on. It is
// shown by its entry, and once however often the chain comes back to it.
static void show_tail_callers(Unwinder *unwinder, const Site *site, uintptr_t callee)
{
    Stack *stack = &unwinder->stack;
    uint32_t functions[FRAMES_LONGEST_SHOWN_CHAIN];
    size_t count = frames_list_chain(site, unwinder->context.registers[arch_conventions.sp],
                                     functions, FRAMES_LONGEST_SHOWN_CHAIN);
    for (size_t i = 0; i < count && stack->depth < JOURNAL_STACK_DEPTH; i++) {
        size_t first = 0;
        while (functions[first] != functions[i])
            first++;
        const Hook *hook = hook_get(functions[i]);
        if (first == i && !(callee && frame_rules_is_in_function(unwinder->map, callee, hook)))
            stack->addresses[stack->depth++] = hook->entry;
    }
}

// The stubs' own unwind data is roundabout for the sake of other unwinders, and may need
// relocating.
static Step leave_stub(Unwinder *unwinder, const Site *site, uintptr_t callee)
{
    uint64_t *registers = unwinder->context.registers;
    if (!site_exists(site))
        return STEP_FAILED;
    uint8_t pushed = arch_conventions.stub_pushed;
    if (pushed && registers[arch_conventions.pc] - site_stub(site) >= pushed)
        registers[arch_conventions.sp] += sizeof site->return_address;
    show_tail_callers(unwinder, site, callee);
    trail_note_site(&unwinder->trail, site, registers[arch_conventions.sp]);
    return_to(unwinder, site->return_address);
    return STEP_TAKEN;
}

// A PLT entry or a jump in the padding has not touched the stack.
static bool leave_frameless(Unwinder *unwinder)
{
    uint64_t *registers = unwinder->context.registers;
    uint64_t address = registers[arch_conventions.link];
    if (!arch_conventions.link &&
        !read_word(&unwinder->memory, registers[arch_conventions.sp], &address))
        return false;
    const CodeRange *range = code_map_find(unwinder->map, arch_strip_return_address(address));
    if (!range)
        return false;
    registers[arch_conventions.sp] += arch_conventions.link ? 0 : sizeof address;
    return_to(unwinder, address);
    return true;
}

static Step follow_frame_pointer(Unwinder *unwinder)
{
    uint64_t *registers = unwinder->context.registers;
    uint64_t frame = registers[arch_conventions.frame_pointer], address;
    if (frame % sizeof frame || frame - registers[arch_conventions.sp] > LARGEST_GUESSED_FRAME ||
        !read_word(&unwinder->memory, frame + sizeof frame, &address) || !address ||
        !read_word(&unwinder->memory, frame, &registers[arch_conventions.frame_pointer]))
        return STEP_FAILED;
    registers[arch_conventions.sp] = frame + 2 * sizeof frame;
    return_to(unwinder, address);
    return STEP_TAKEN;
}

static const FrameRules *find_frame_rules(Unwinder *unwinder, uintptr_t address)
{
    size_t index = address * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS);
    if (unwinder->cached[index] != address || !address) {
        frame_rules_make(&unwinder->frame_rules[index], unwinder->map, address, &unwinder->memory);
        unwinder->cached[index] = address;
    }
    return &unwinder->frame_rules[index];
}

// A jump to a probe's body may lie in filler, for which the unwind data does not hold.
static const ProbeOrigin *find_origin(Unwinder *unwinder, uintptr_t pc)
{
    enum { LONGEST_JUMP = 5 };
    if (!__atomic_load_n(&probes, __ATOMIC_RELAXED))
        return NULL;
    const ProbeOrigin *origin = probe_find_origin(pc);
    if (origin || !memory_is_readable(&unwinder->memory, pc, LONGEST_JUMP))
        return origin;
    return probe_find_origin(pc + context_way_out_of_patch((const uint8_t *)pc, LONGEST_JUMP, 0));
}

// Goes on as if the thread were at the instruction that a probe's body stands for.
static void leave_probe(Unwinder *unwinder)
{
    uint64_t *registers = unwinder->context.registers, *sp = &registers[arch_conventions.sp];
    const ProbeOrigin *origin = find_origin(unwinder, registers[arch_conventions.pc]);
    if (!origin)
        return;
    if (origin->depth && arch_conventions.link)
        read_word(&unwinder->memory, *sp + sizeof *sp, &registers[arch_conventions.link]);
    *sp += origin->depth;
    registers[arch_conventions.pc] = origin->address;
}

static Step take_step(Unwinder *unwinder, bool is_first)
{
    Stack *stack = &unwinder->stack;
    if (unwinder->is_at_instruction && !(is_first && unwinder->is_own))
        leave_probe(unwinder);
    uintptr_t pc = unwinder->context.registers[arch_conventions.pc];
    uintptr_t callee = unwinder->callee;
    unwinder->callee = 0;
    const Site *site = site_of_stub(pc);
    if (site) {
        stack->begins_in_collector |= is_first;
        return leave_stub(unwinder, site, callee);
    }
    const FrameRules *frame_rules = find_frame_rules(unwinder, pc - !unwinder->is_at_instruction);
    const ucontext_t *interrupted =
        !frame_rules->has_rules || frame_rules->is_signal_frame
            ? arch_find_signal_context(&unwinder->context, &unwinder->memory)
            : NULL;
    unwinder->trail.is_lost |= interrupted || !frame_rules->has_rules;
    if (interrupted) {
        arch_context_of_signal(&unwinder->context, interrupted);
        unwinder->is_at_instruction = true;
        return STEP_TAKEN;
    }
    if (is_first)
        stack->begins_in_collector = !frame_rules->shown || frame_rules->is_gate;
    if (frame_rules->shown && !(frame_rules->has_rules && frame_rules->is_signal_frame))
        stack->addresses[stack->depth++] = unwinder->callee = frame_rules->shown;
    if (frame_rules->has_rules)
        return follow_rules(unwinder, frame_rules);
    if (frame_rules->is_in_module && unwinder->is_at_instruction && leave_frameless(unwinder))
        return STEP_TAKEN;
    return follow_frame_pointer(unwinder);
}

static void walk(Unwinder *unwinder, uintptr_t readable)
{
    Stack *stack = &unwinder->stack;
    if (unwinder->cached_generation != unwinder->map->generation)
        memset(unwinder->cached, 0, sizeof unwinder->cached);
    unwinder->cached_generation = unwinder->map->generation;
    stack->depth = 0;
    unwinder->callee = 0;
    stack->begins_in_collector = false;
    unwinder->is_at_instruction = true;
    memory_reset(&unwinder->memory, readable);

    const uint64_t *pc = &unwinder->context.registers[arch_conventions.pc];
    const uint64_t *sp = &unwinder->context.registers[arch_conventions.sp];
    Step step = STEP_TAKEN;
    for (int i = 0; step == STEP_TAKEN && i < MOST_STEPS && stack->depth < JOURNAL_STACK_DEPTH;
         i++) {
        uint64_t old_pc = *pc, old_sp = *sp;
        step = take_step(unwinder, i == 0);
        if (step == STEP_TAKEN && *pc == old_pc && *sp == old_sp)
            step = STEP_FAILED;
    }
    stack->is_cut = step != STEP_OUTERMOST;
    listed_addresses_convert(stack->addresses, stack->depth);
}

static const Stack *unwind(Unwinder *unwinder, const Context *context, uintptr_t readable)
{
    unwinder->context = *context;
    unwinder->map = code_map_hold();
    if (unwinder->map)
        walk(unwinder, readable);
    code_map_release();
    return unwinder->map ? &unwinder->stack : NULL;
}

const Stack *unwind_from(Unwinder *unwinder, const Context *context)
{
    unwinder->is_own = false;
    unwinder->trail.is_lost = true;
    return unwind(unwinder, context, (uintptr_t)unwinder);
}

// The pointer itself may be at the very top, but the caller's own frames lie just below it.
const Stack *unwind_from_own(Unwinder *unwinder, const Context *context, Trails **trails)
{
    unwinder->is_own = true;
    trail_begin(&unwinder->trail, context);
    unwinder->trail.is_lost = !trails;
    const Stack *stack = unwind(unwinder, context, context->registers[arch_conventions.sp] - 1);
    if (stack && trails && !stack->is_cut)
        trails_add(trails, &unwinder->trail, context, stack->addresses, stack->depth,
                   unwinder->cached_generation);
    return stack;
}

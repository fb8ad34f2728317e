#include "collector/budget/budget.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "collector/modules/loader.h"
#include "collector/modules/switching.h"
#include "collector/output/hook_list.h"
#include "collector/output/session.h"
#include "collector/output/stream.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/settings.h"
#include "collector/system/syscall.h"
#include "common/base/quantity.h"

enum {
    // What an account starts with, and the most that it can save up or owe. Savings let a burst of
    // many functions through, each of which is rare.
    FIRST_CREDIT_NS = 1000000,
    MOST_CREDIT_NS = 20000000,
    MOST_DEBT_NS = 10000000,
    // A hook's heat is its number of calls, halved for each such span of CPU time.
    HALF_LIFE_NS = 1000000000,
    // Below the first heat a function is rare. Below the second it is not throttled even in need,
    // when the debt is at its most.
    LEAST_HEAT = 512,
    LEAST_HEAT_IN_NEED = 96,
    // From this heat on, a function that alone exceeds the budget is throttled despite any savings.
    GREAT_HEAT = 8192,
    MOST_GUARDED_NS = 2000000,
    // The estimate of the cost is never believed to leave the program less than this part.
    LEAST_PROGRAM_PART = 8,
    // Calls that lie closer than this are taken to be on one stack.
    STACK_REACH = 1 << 20,
    PS_PER_NS = 1000,
};

static struct {
    int64_t credit_ns;
    uint64_t cpu_ns;      // the process's, at the last review
    uint64_t reviewed_ns; // when that was
    uint64_t guarded_ns;  // not charged yet
    uint32_t half_lives;
    // Of the windows in a row that have cost too much, and are not in the hook list yet.
    uint64_t excess_from_ns, excess_ns;
} account;

typedef struct {
    uint64_t calls;
    uint64_t cost_ns;
    uint64_t allowance_ns;
} Bill;

// One hook's part of a window.
typedef struct {
    Hook *hook;
    uint64_t calls;
} Spender;

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t most(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t read_cpu_time(void)
{
    struct timespec time = {0};
    sys_call(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

// Leaving a call is taken to cost what entering it does. The calibration, which ran with warm
// caches, is the floor.
//
// What a quick entry takes beyond that is cache misses, of which the timed part has only two. The
// gate, the route, the stub and the body have four more, and a text line's name has three.
static uint64_t cost_of_calls(const BudgetReading *window, uint64_t calls)
{
    uint64_t warm_ns = session->header.cost_total_ps / PS_PER_NS;
    uint64_t entries_ns = 0, measured = 0, quick_ns = 0, quick = 0;
    for (const BudgetReading *reading = window; reading < window + BUDGET_WINDOW; reading++) {
        entries_ns += reading->entry_ns;
        measured += reading->entry_ns != 0;
        quick_ns += reading->is_quick ? reading->entry_ns : 0;
        quick += reading->is_quick && reading->entry_ns;
    }
    uint64_t two_misses_ns = quick_ns - least(quick_ns, quick * warm_ns / 2);
    uint64_t further_misses = streams_take_text() ? 5 : 2; // than twice the entry holds
    uint64_t measured_ns = 2 * entries_ns + two_misses_ns * further_misses / 2;
    return most(calls * warm_ns, measured ? measured_ns * calls / measured : 0);
}

static Bill make_bill(const BudgetReading *window)
{
    Bill bill = {0};
    for (size_t i = 0; i < BUDGET_WINDOW; i++) {
        bill.calls += window[i].calls;
        bill.cost_ns += window[i].values_ns;
        account.guarded_ns += window[i].guarded_ns;
    }
    bill.cost_ns += cost_of_calls(window, bill.calls);
    // Slow work, such as growing a file, comes in lumps. It is spread over the windows that follow.
    uint64_t instalment = least(account.guarded_ns, bill.cost_ns);
    account.guarded_ns = least(account.guarded_ns - instalment, MOST_GUARDED_NS);
    bill.cost_ns += instalment;

    uint64_t cpu_ns = most(read_cpu_time(), account.cpu_ns), used_ns = cpu_ns - account.cpu_ns;
    account.half_lives += cpu_ns / HALF_LIFE_NS - account.cpu_ns / HALF_LIFE_NS;
    account.cpu_ns = cpu_ns;
    uint64_t programs_ns =
        most(used_ns - least(used_ns, bill.cost_ns), used_ns / LEAST_PROGRAM_PART);
    bill.allowance_ns = programs_ns / 1000 * settings.budget_ppm / (MILLION / 1000);
    return bill;
}

static void add_heat(const BudgetReading *reading)
{
    Hook *hook = hook_get(reading->function);
    uint64_t halvings = least(account.half_lives - hook->heat_age, 32);
    hook->heat = least(((uint64_t)hook->heat >> halvings) + reading->calls, UINT32_MAX);
    hook->heat_age = account.half_lives;
}

static int compare_hottest_first(const void *left, const void *right)
{
    const Hook *a = ((const Spender *)left)->hook, *b = ((const Spender *)right)->hook;
    if (a->heat != b->heat)
        return a->heat > b->heat ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

// Lists the hooks that could be throttled, the hottest first. Returns how many there are.
static size_t list_spenders(const BudgetReading *window, uint32_t least_heat, Spender *spenders)
{
    size_t count = 0, distinct = 0;
    for (size_t i = 0; i < BUDGET_WINDOW; i++) {
        Hook *hook = window[i].function ? hook_get(window[i].function) : NULL;
        if (hook && hook->heat >= least_heat && hook->metering == HOOK_METERED && hook_is_on(hook))
            spenders[count++] = (Spender){hook, window[i].calls};
    }
    qsort(spenders, count, sizeof *spenders, compare_hottest_first);
    for (size_t i = 0; i < count; i++) {
        if (distinct && spenders[distinct - 1].hook == spenders[i].hook)
            spenders[distinct - 1].calls += spenders[i].calls;
        else
            spenders[distinct++] = spenders[i];
    }
    return distinct;
}

// Whether its calls and all from further up its stack fit the allowance, or leave a third of that
// stack's calls to deeper ones. So the cuts work their way outwards.
static bool is_outermost(const BudgetReading *window, const Hook *hook, uint64_t allowed_calls)
{
    uintptr_t own = UINTPTR_MAX; // its deepest, or recursive functions would all spare each other
    for (size_t i = 0; i < BUDGET_WINDOW; i++)
        own = window[i].function == hook->id ? least(own, window[i].position) : own;
    uint64_t outer = 0, inner = 0;
    for (const BudgetReading *reading = window; reading < window + BUDGET_WINDOW; reading++) {
        if (reading->position - own < STACK_REACH)
            outer += reading->calls;
        else if (own - reading->position < STACK_REACH)
            inner += reading->calls;
    }
    return outer <= most(allowed_calls, 2 * inner);
}

static void throttle(Hook *hook)
{
    if (account.excess_ns)
        hook_list_add_excess(account.excess_from_ns, account.reviewed_ns, account.excess_ns);
    account.excess_ns = 0;
    switching_throttle(hook);
}

// One window shows only a moment of the program. So in debt, a review cuts just a part of the
// excess, which the hottest make up, and the next one sees whether more is needed.
static void cut_costs(const BudgetReading *window, Bill bill)
{
    static Spender spenders[BUDGET_WINDOW];
    bool is_in_debt = account.credit_ns < 0, is_in_need = account.credit_ns == -MOST_DEBT_NS;
    bool has_throttled = false;
    uint64_t allowed_calls = bill.calls * bill.allowance_ns / bill.cost_ns;
    uint64_t to_cut = is_in_debt ? (bill.calls - allowed_calls) * (is_in_need ? 3 : 2) / 4 : 0;
    uint32_t least_heat = is_in_need ? LEAST_HEAT_IN_NEED : LEAST_HEAT;
    size_t count = list_spenders(window, is_in_debt ? least_heat : GREAT_HEAT, spenders);
    bool spares = settings.exempt_names && strstr(settings.exempt_names, EXEMPT_OUTERMOST);
    for (const Spender *spender = spenders; spender < spenders + count; spender++) {
        if (spares && is_outermost(window, spender->hook, allowed_calls))
            continue;
        if (to_cut || (spender->hook->heat >= GREAT_HEAT && spender->calls > allowed_calls)) {
            throttle(spender->hook);
            to_cut -= least(to_cut, spender->calls);
            has_throttled = true;
        }
    }
    if (has_throttled)
        loader_flush_hook_list();
}

static void settle_account(Bill bill)
{
    int64_t credit = account.credit_ns + (int64_t)bill.allowance_ns - (int64_t)bill.cost_ns;
    credit = credit < MOST_CREDIT_NS ? credit : MOST_CREDIT_NS;
    account.credit_ns = credit > -MOST_DEBT_NS ? credit : -MOST_DEBT_NS;
    if (!account.excess_ns)
        account.excess_from_ns = account.reviewed_ns;
    account.excess_ns =
        bill.cost_ns > bill.allowance_ns ? account.excess_ns + bill.cost_ns - bill.allowance_ns : 0;
    account.reviewed_ns = most(clock_read(), account.reviewed_ns);
}

void budget_review(const BudgetReading window[BUDGET_WINDOW])
{
    Bill bill = make_bill(window);
    for (size_t i = 0; i < BUDGET_WINDOW; i++)
        if (window[i].function)
            add_heat(&window[i]);
    settle_account(bill);
    if (bill.cost_ns > bill.allowance_ns)
        cut_costs(window, bill);
}

// A forked child's CPU time starts from 0. Its hooks are as hot as its parent's were.
static void open_account(void)
{
    if (!settings.budget_ppm || !hooks_are_armed)
        return;
    account.credit_ns = FIRST_CREDIT_NS;
    account.cpu_ns = read_cpu_time();
    account.reviewed_ns = clock_read();
    account.guarded_ns = account.excess_ns = 0;
}

const Component budget_component = {.start = open_account, .after_fork = open_account};

#include "common/symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "common/names/fortran.h"

enum {
    // libiberty refuses longer C++ names to protect the stack, unless it is told not to.
    LONGEST_ON_ANY_STACK = DEMANGLE_RECURSION_LIMIT / 2,
    LONGEST_SYMBOL = 64 * 1024,
    STACK_PER_BYTE = 2048,
    // Back references let a short symbol stand for a name of exponential length.
    LONGEST_RESULT = 1024 * 1024,
};

typedef int Demangler(const char *, int, demangle_callbackref, void *);

typedef struct {
    const char *symbol;
    int options;
    GString *result;
    bool succeeded;
    jmp_buf too_long;
} Job;

static void append_piece(const char *piece, size_t length, void *context)
{
    Job *job = context;
    if (job->result->len + length > LONGEST_RESULT)
        longjmp(job->too_long, 1);
    g_string_append_len(job->result, piece, (gssize)length);
}

static void run(Job *job, Demangler *demangler)
{
    g_string_truncate(job->result, 0);
    if (setjmp(job->too_long) == 0)
        job->succeeded = demangler(job->symbol, job->options, append_piece, job);
}

static void *run_long_cxx(void *context)
{
    Job *job = context;
    job->options |= DMGL_NO_RECURSE_LIMIT;
    run(job, cplus_demangle_v3_callback);
    return NULL;
}

static void run_on_large_stack(Job *job, size_t length)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, length * STACK_PER_BYTE);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_long_cxx, job) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static char *demangle_with(const char *symbol, int options)
{
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
        return fortran_demangle(symbol);
    size_t length = strlen(symbol);
    if (length > LONGEST_SYMBOL)
        return NULL;

    Job job = {.symbol = symbol, .options = options, .result = g_string_sized_new(2 * length)};
    // Rust's older names are valid C++ names too, so Rust goes first.
    if (symbol[1] == 'R' || strstr(symbol, "17h"))
        run(&job, rust_demangle_callback);
    if (!job.succeeded && length <= LONGEST_ON_ANY_STACK)
        run(&job, cplus_demangle_v3_callback);
    else if (!job.succeeded)
        run_on_large_stack(&job, length);
    return g_string_free(job.result, !job.succeeded);
}

char *demangle(const char *symbol)
{
    return demangle_with(symbol, DMGL_PARAMS | DMGL_ANSI);
}

char *demangle_name_only(const char *symbol)
{
    return demangle_with(symbol, DMGL_ANSI);
}

char *demangle_or_copy(const char *symbol)
{
    char *name = demangle(symbol);
    return name ? name : g_strdup(symbol);
}

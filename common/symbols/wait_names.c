#include "common/symbols/wait_names.h"

#include <glib.h>
#include <string.h>

#include "common/symbols/demangle.h"

static const char *const KIND_NAMES[WAITED_KINDS] = {"lock",   "condition", "futex", "pipe",
                                                     "socket", "poll",      "file",  "child",
                                                     "sleep",  "cpu",       "other"};

static const char *const OBJECT_NAMES[OBJECT_TYPES] = {
    [OBJECT_FUTEX] = "a futex",         [OBJECT_SHARED_FUTEX] = "a shared futex",
    [OBJECT_THREAD] = "a thread's end", [OBJECT_PROCESS] = "a process's end",
    [OBJECT_SIGNAL] = "a signal",       [OBJECT_PIPE] = "a pipe",
    [OBJECT_SOCKET] = "a socket",       [OBJECT_EVENTFD] = "an eventfd",
    [OBJECT_TIMER] = "a timer",         [OBJECT_FILE] = "a file",
    [OBJECT_FILE_LOCK] = "a file lock", [OBJECT_SEMAPHORE] = "a semaphore",
    [OBJECT_QUEUE] = "a message queue", [OBJECT_IO_RING] = "an io_uring",
    [OBJECT_OTHER] = "a descriptor",
};

const char *waited_name(Waited kind)
{
    return KIND_NAMES[kind];
}

const char *wait_object_type_name(WaitObjectType type)
{
    return OBJECT_NAMES[type];
}

const char *waited_default_object(Waited kind)
{
    return kind == WAITED_SLEEP   ? "a sleep to end"
           : kind == WAITED_POLL  ? "any descriptor"
           : kind == WAITED_CHILD ? "a child's end"
                                  : "a system call";
}

// Of demangled names without parameters and template arguments; the last two are of files' names.
static const char *const SOURCES[PATTERNS] = {
    [LOCKS] = "(?i:mutex|rwlock|spinlock)\\w*?(_|::)?(?i:(un|rd|wr)?lock|acquire|release)|"
              "((?<![A-Za-z])lock|Lock)(_|::)?(?i:wait|wake|acquire|release|slow)|"
              "(Mutex|RwLock)::(read|write|wake)|^flock$|^lockf|^__cxa_guard_|"
              "^GOMP_(critical|atomic)|^omp_(un)?set_(nest_)?lock",
    [CONDITIONS] = "pthread_cond_|^cnd_|^g_cond_|condition_variable|(::condvar|Cond[Vv]ar)::|"
                   "::(mpsc|mpmc)::|^crossbeam_channel::",
    [RESULTS] = "__atomic_futex_unsigned|__future_base|^std::(\\w+::)?(latch|barrier)::|"
                "pthread_barrier_wait|Barrier::wait|^GOMP_(barrier|taskwait)|^gomp_team_end|"
                "^absl::(\\w+::)?(BlockingCounter::Wait|Barrier::Block)",
    [REGIONS] = "^GOMP_parallel$",
    [SEMAPHORES] =
        "(^|_)sem_(timed|clock)?(wait|post)|semaphore::|^sem(timed)?op$|^std::__atomic_wait",
    [GUARDED] = "^absl::(\\w+::)?Mutex::(Await|\\w*LockWhen)",
    [ONCES] = "pthread_once|::Once::call",
    [PARKINGS] = "^AbslInternalPerThreadSemWait|Parker::park|^std::thread::(\\w+::)?park",
    [WRAPPERS] = "(?i)(mutex|lock|condvar|cond|semaphore|sem)(_|::)?"
                 "(timed_?|read_?|write_?|rd|wr)?"
                 "((un)?lock|wait|signal|broadcast|notify|post)(_?(all|one|internal|slow))?$|"
                 "(mutexlock|lockguard|scopedlock)::|^wait_?(latch|event)",
    [RUNTIME] = "^<?(std|core|alloc|hashbrown|__gnu_cxx|absl|boost|parking_lot\\w*|lock_api|"
                "crossbeam\\w*)::|"
                "^(__gthread_|__libcpp_|__rust_|AbslInternal)",
    [LAMBDAS] = "operator\\(\\)$|::lambda$|closure",
    [LIBRARIES] = "^(libc|libpthread|librt|libstdc\\+\\+|libc\\+\\+(abi)?|libgcc_s|libgomp|libomp|"
                  "libstd|librecord|liburing|libabsl_\\w+|ld)[-.]",
    [OPENMP] = "^libgomp[-.]",
};

// A type that is only a template's argument says nothing of what the function does. Rust puts a
// method's own type in angle brackets, at the start.
static char *bare_name(const char *symbol)
{
    char *name = demangle_name_only(symbol) ?: g_strdup(symbol), *out = name;
    size_t depth = 0;
    for (const char *at = name; *at; at++) {
        depth += *at == '<' && at > name;
        if (!depth && *at != '>')
            *out++ = *at;
        depth -= *at == '>' && depth;
    }
    *out = '\0';
    return name;
}

unsigned frame_traits(const char *symbol, const char *module_path)
{
    static GRegex *patterns[PATTERNS];
    g_autofree char *name = bare_name(symbol);
    const char *path = module_path ?: "";
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    unsigned found = 1U << PATTERNS | !module_path << LIBRARIES;
    for (Pattern i = 0; i < PATTERNS; i++) {
        if (g_once_init_enter(&patterns[i]))
            g_once_init_leave(&patterns[i], g_regex_new(SOURCES[i], G_REGEX_RAW, 0, NULL));
        found |= !!g_regex_match(patterns[i], i >= LIBRARIES ? file : name, 0, NULL) << i;
    }
    return found;
}

// Locks and futures are built of semaphores and conditions, so for those the search goes on.
WaitUse wait_use_of(const unsigned *traits, size_t count)
{
    WaitUse use = USE_UNKNOWN;
    bool is_condition = false, has_own_frame = false;
    for (size_t i = 0; i < count; i++)
        is_condition |= traits[i] & 1 << GUARDED;
    for (size_t i = 0; i < count; i++) {
        // A parallel region waits for its team only after the program's part of it has returned.
        if (traits[i] & 1 << REGIONS)
            return has_own_frame ? use : USE_RESULT;
        if (traits[i] & 1 << RESULTS)
            return USE_RESULT;
        if (traits[i] & (1 << LOCKS | !has_own_frame << ONCES) && !is_condition)
            return USE_LOCK;
        is_condition |= traits[i] & 1 << CONDITIONS;
        if (is_condition || traits[i] & (1 << SEMAPHORES | 1 << PARKINGS))
            use = USE_CONDITION;
        has_own_frame |= !(traits[i] & 1 << LIBRARIES);
    }
    return use;
}

bool source_is_of_system(const char *file)
{
    return file && (strstr(file, "/include/c++/") || g_str_has_prefix(file, "/usr/include/") ||
                    g_str_has_prefix(file, "/rustc/") || strstr(file, "/library/std/src/") ||
                    strstr(file, "/library/core/src/") || g_str_has_prefix(file, "/rust/deps/"));
}

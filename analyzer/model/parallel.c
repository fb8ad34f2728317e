#include "analyzer/model/parallel.h"

#include <sched.h>

// More workers than this only wait for each other, and each has its own buffers.
enum { MOST_WORKERS = 32 };

typedef struct {
    ParallelJob job;
    void *context;
    GMutex lock;
    size_t next, count;
    unsigned workers;
    size_t failed_job;
    GError *error;
} Team;

unsigned parallel_workers(void)
{
    cpu_set_t allowed;
    unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? (unsigned)CPU_COUNT(&allowed)
                         : g_get_num_processors();
    return CLAMP(cores, 1, MOST_WORKERS);
}

static void *work(void *data)
{
    Team *team = data;
    g_mutex_lock(&team->lock);
    unsigned worker = team->workers++;
    while (team->next < team->count && !team->error) {
        size_t index = team->next++;
        g_mutex_unlock(&team->lock);
        g_autoptr(GError) error = NULL;
        bool ok = team->job(team->context, worker, index, &error);
        g_mutex_lock(&team->lock);
        if (!ok && (!team->error || index < team->failed_job)) {
            g_clear_error(&team->error);
            team->error = g_steal_pointer(&error);
            team->failed_job = index;
        }
    }
    g_mutex_unlock(&team->lock);
    return NULL;
}

bool parallel_for(size_t count, ParallelJob job, void *context, GError **error)
{
    Team team = {.job = job, .context = context, .count = count};
    g_mutex_init(&team.lock);
    GThread *helpers[MOST_WORKERS] = {0};
    size_t workers = MIN(count, parallel_workers());
    for (size_t i = 1; i < workers; i++)
        helpers[i] = g_thread_try_new("analyze", work, &team, NULL);
    work(&team);
    for (size_t i = 1; i < workers; i++)
        if (helpers[i])
            g_thread_join(helpers[i]);
    g_mutex_clear(&team.lock);
    if (team.error)
        g_propagate_error(error, team.error);
    return !team.error;
}

// Uses many corners of libc, and prints what they return.
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <locale.h>
#include <pthread.h>
#include <regex.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void use_text(void)
{
    char text[] = "pear,apple,quince,fig", moved[64] = "";
    char *words[4], *rest = text;
    for (int i = 0; i < 4; i++)
        words[i] = strdup(strsep(&rest, ","));
    qsort((void *)words, 4, sizeof *words, compare);
    char *end = moved;
    for (int i = 0; i < 4; i++) {
        end = mempcpy(end, words[i], strlen(words[i]));
        free(words[i]);
    }
    memmove(moved + 1, moved, 20);
    printf("%s %s %s %td\n", moved, strstr(moved, "fig"), strrchr(moved, 'p'),
           (char *)rawmemchr(moved, 0) - moved);

    regex_t pattern;
    regmatch_t match;
    regcomp(&pattern, "f[a-z]+r", REG_EXTENDED);
    int failed = regexec(&pattern, moved, 1, &match, 0);
    regfree(&pattern);
    wchar_t wide[32];
    swprintf(wide, 32, L"%s %.3f", "wide", strtod("2.71828", NULL));
    printf("%d %d %d %ls %s\n", failed, (int)match.rm_so, fnmatch("*fig*", moved, 0), wide,
           strerror(ENOENT));
}

static void use_files_and_time(void)
{
    FILE *file = tmpfile();
    time_t moment = 86400;
    char line[64];
    strftime(line, sizeof line, "%F %T", gmtime(&moment));
    fputs(line, file);
    rewind(file);
    glob_t found;
    glob("/dev/nul?", 0, NULL, &found);
    printf("%s %zu %s %d\n", fgets(line, sizeof line, file), found.gl_pathc, setlocale(LC_ALL, "C"),
           dlsym(dlopen("libm.so.6", RTLD_NOW), "cos") != NULL);
    globfree(&found);
    fclose(file);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *wait_for_cancellation(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    for (;;)
        pause();
    return unused;
}

static sigjmp_buf landing;
static ucontext_t outer, inner;

static void jump_out(int number)
{
    siglongjmp(landing, number); // NOLINT(bugprone-signal-handler): it is raised on purpose
}

static void coroutine(void)
{
    puts("in");
    swapcontext(&inner, &outer);
    puts("in again");
}

static void use_control_flow(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_cancellation, NULL);
    usleep(20000);
    pthread_cancel(thread);
    pthread_join(thread, &result);

    signal(SIGUSR1, jump_out);
    if (!sigsetjmp(landing, 1))
        raise(SIGUSR1);

    static char stack[1 << 17];
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    swapcontext(&outer, &inner);
    swapcontext(&outer, &inner);

    int status;
    if (fork() == 0)
        _exit(7);
    wait(&status);
    printf("%d %d\n", result == PTHREAD_CANCELED, WEXITSTATUS(status));
}

int main(void)
{
    use_text();
    use_files_and_time();
    use_control_flow();
}

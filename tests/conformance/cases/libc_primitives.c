// The libc functions a tracer is likely to need can be traced, and the tracer's own use of them is not counted.
// flags: -O2 -pthread
// trace: write mmap clock_gettime pthread_mutex_lock
// expect: write=20001 mmap=20000 clock_gettime=20000 pthread_mutex_lock>=20000
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int sink = open("/dev/null", O_WRONLY);
    int written = 0, mapped = 0, timed = 0, locked = 0;
    for (int i = 0; i < 20000; i++) {
        struct timespec now;
        locked += pthread_mutex_lock(&lock) == 0;
        timed += clock_gettime(CLOCK_MONOTONIC, &now) == 0;
        void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mapped += page != MAP_FAILED && munmap(page, 4096) == 0;
        written += write(sink, "abc", 3);
        pthread_mutex_unlock(&lock);
    }
    char line[96];
    int length = snprintf(line, sizeof line, "written %d mapped %d timed %d locked %d\n", written,
                          mapped, timed, locked);
    return write(STDOUT_FILENO, line, length) != length;
}

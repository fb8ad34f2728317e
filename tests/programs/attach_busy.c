// Runs the workload until its stdin ends, and checks that its code is then as it was. Its main
// thread sleeps through all of it in one call.
#include <sys/prctl.h>

#include "live_workload.h"

int main(void)
{
    // Where Yama is on, `record` is no ancestor of ours.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    uint64_t digest = code_digest();
    workload_start();
    say("ready");
    CHECK(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1000000) == 1);
    workload_finish();
    CHECK(code_digest() == digest);
    puts("unchanged");
    return 0;
}

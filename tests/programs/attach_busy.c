// Runs the workload until its stdin ends, and checks that its code is then as it was. Its main
// thread sleeps through all of it in one call.
#include "live_workload.h"

int main(void)
{
    uint64_t digest = code_digest();
    workload_start();
    say("ready");
    CHECK(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1000000) == 1);
    workload_finish();
    CHECK(code_digest() == digest);
    puts("unchanged");
    return 0;
}

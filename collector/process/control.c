#include "collector/process/control.h"

#include <signal.h>
#include <time.h>

#include "collector/output/session.h"
#include "collector/process/ending.h"
#include "collector/settings.h"
#include "collector/system/message.h"
#include "collector/system/syscall.h"

// At RECORD_TIMEOUT, our handler writes the CPU time and sends SIGTERM. Two later timers cover a
// program that has blocked or taken our signal, and one that does not end.
#define SECOND_NS 1000000000UL
#define FALLBACK_NS (SECOND_NS / 4)
#define GRACE_NS (3 * SECOND_NS)

static struct {
    bool is_over;
    int timeout_signal;
    int fallback_timer;
} control;

static void on_toggle(int number)
{
    (void)number;
    if (control.is_over)
        return;
    hooks_set_recording(!hooks_are_recording);
    message_progress("%s", hooks_are_recording ? "recording" : "paused");
}

static void on_duration_over(void)
{
    if (__atomic_exchange_n(&control.is_over, true, __ATOMIC_RELAXED))
        return;
    hooks_set_recording(false);
    message_progress("RECORD_DURATION is over; the program goes on untraced");
}

static bool dies_of(int number)
{
    uintptr_t action[4] = {0};
    sys_call(SYS_rt_sigaction, number, NULL, action, sizeof(uint64_t));
    return action[0] == (uintptr_t)SIG_DFL;
}

static void on_timeout(int number)
{
    (void)number;
    sys_call(SYS_timer_delete, control.fallback_timer);
    message_progress("RECORD_TIMEOUT is over; ending the program");
    if (dies_of(SIGTERM))
        ending_finish();
    sys_call(SYS_kill, sys_call(SYS_getpid), SIGTERM);
}

static void handle(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    if (sigaction(number, &action, NULL) != 0)
        message_problem("cannot handle signal %d", number);
}

// Returns the timer.
static int send_at(int number, uint64_t recording_ns)
{
    uint64_t ns = session->header.monotonic_origin_ns + recording_ns;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec when = {.it_value = {ns / SECOND_NS, ns % SECOND_NS}};
    int timer = -1;
    if (sys_call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) < 0 ||
        sys_call(SYS_timer_settime, timer, TIMER_ABSTIME, &when) < 0)
        message_once("cannot set a timer; RECORD_TIMEOUT has no effect");
    return timer;
}

void control_restart_after_fork(void)
{
    if (settings.timeout_ns == UNLIMITED)
        return;
    control.fallback_timer = send_at(SIGTERM, settings.timeout_ns + FALLBACK_NS);
    send_at(SIGKILL, settings.timeout_ns + GRACE_NS);
    send_at(control.timeout_signal, settings.timeout_ns);
}

void control_start(void)
{
    control.is_over = false;
    hooks_set_recording(!settings.paused);
    clock_set_deadline(settings.duration_ns, on_duration_over);
    if (settings.signal)
        handle(settings.signal, on_toggle);
    if (settings.timeout_ns != UNLIMITED) {
        // qemu-user and valgrind keep the last few for themselves.
        control.timeout_signal = SIGRTMAX - 4;
        handle(control.timeout_signal, on_timeout);
        control_restart_after_fork();
    }
}

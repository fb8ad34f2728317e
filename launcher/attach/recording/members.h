// The processes of one `record -p`. With --children, they come and go.
//
// A forked child inherits its parent's patches, and records from its first instruction. It gets an
// agent of its own only in order to be restored, and so not if it ends young. The same holds after
// an exec that handed the recording over; after another, the process is attached to like any other.
#pragma once

#include "launcher/attach/link.h"

typedef enum {
    MEMBER_FOUND,
    MEMBER_OPENED, // it has a target
    MEMBER_LINKED,
    MEMBER_LEFT_OUT,
} MemberState;

typedef struct {
    pid_t pid;
    MemberState state;
    bool is_named;    // by -p
    bool is_initial;  // it was there from the start, and has run no other program since
    bool is_heir;     // of its parent's recording
    bool is_too_late; // it was found after the recording was over
    int failures;
    int64_t found_us;
    int64_t deadline_us;
    char *program; // that it ran when it was left out
    Target target;
    Link link;
    GPtrArray *copies; // see handover.h
    GArray *standing;  // see stacks/standing.h; may be NULL
} Member;

typedef struct {
    GPtrArray *all;
    GArray *bequests; // of Link: those of ended processes whose children may still have the pipe
    bool is_closed;   // the recording is over
} Members;

void members_init(Members *members, const GArray *named);
void members_clear(Members *members);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Members, members_clear)

// Adds new descendants, forgets those that have ended, and starts anew with those that run another
// program. The first member stays, for the report.
void members_update(Members *members, bool are_initial);

// Whether it is too early to attach to it: it has no libc yet, or a handover is under way in it.
bool member_is_starting(const Member *member);
// Returns false, perhaps with no error, if it cannot be attached to now.
bool member_open(Member *member, GError **error);
// Says why, unless it has ended.
void member_leave_out(Member *member, const char *reason);

// Opens the recording to a user just before the program becomes that user, while it still can.
#pragma once

#include "collector/trace/hook.h"

// For functions whose first argument, or whose second, is the new effective user.
extern const Watcher credentials_first_watcher;
extern const Watcher credentials_second_watcher;

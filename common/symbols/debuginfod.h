// Downloads by build id from the servers in DEBUGINFOD_URLS. elfutils' client is loaded only when
// that is set, so the commands neither need it nor pay for its many libraries otherwise.
#pragma once

#define DEBUGINFOD_DEBUGINFO "debuginfo"
#define DEBUGINFOD_EXECUTABLE "executable"

// The file's path in the client's cache, or NULL. Free with g_free.
char *debuginfod_fetch(const char *kind, const char *build_id);

// Finds the other parts of librecord from where the running command lies, so that a build tree, an
// unpacked archive and an installation under any prefix all work. Each function returns an
// absolute path to free with g_free, or NULL.
#pragma once

char *installation_find_library(void);
// The folder of the shipped configurations.
char *installation_find_configurations(void);
// `name` is "symbol", "analyze" or "record".
char *installation_find_command(const char *name);

// --why NAME: the choices of functions, sources and calls to keep that its finding needs.
#pragma once

#include "launcher/command/options.h"

// Gives a value to each setting that --why needs and the user has left alone. It comes before the
// settings are parsed.
void why_propose_settings(LaunchOptions *options);
// Bounds the folder, after the options have been parsed. Exits on wrong usage.
void why_settle(LaunchOptions *options);

// For `auto` with -p: records for a moment, and names the function that this shows, so that the
// budget spares it and its slow calls are kept. Returns whether it did. Exits if it fails.
bool why_look_first(LaunchOptions *options);

// The function that was named, or NULL without --why and for `auto`.
const char *why_function(const LaunchOptions *options);
// Whether that is a function for `symbol` to find, and no span.
bool why_needs_symbol(const LaunchOptions *options);
// Whether the function is chosen only after the run, so that all of the program's need their
// arguments recorded.
bool why_needs_all_prototypes(const LaunchOptions *options);
// Adds the section that traces everything else to a configuration.
void why_add_section(const LaunchOptions *options, GString *configuration);

// What the exports that lay calls out in time have in common.
#pragma once

#include "analyzer/model/recording.h"

// Viewers know no hosts, so the ids of each further run are moved out of the others' way.
uint64_t timeline_id(const Recording *recording, const Run *run, uint32_t id);
// The name or the id, with the run's label in front if there are several. Free with g_free.
char *timeline_process_name(const Recording *recording, const Process *process);
// The name or the id. Free with g_free.
char *timeline_thread_name(const Thread *thread);

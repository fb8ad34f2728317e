// Constants that C and assembly share. trace/site.h asserts them against the struct.
#pragma once

#define SITE_LIMIT 0x80000
#define SITE_SIZE 32
#define SITE_RETURN_ADDRESS 0
#define SITE_BODY 8
#define SITE_EXIT 16
#define SITE_NUMBER 28

// From a stub to its site.
#define SITE_DISTANCE (SITE_LIMIT * SITE_SIZE)
// Unwinders see a second frame after the stub's, whose pc lies this far into the site.
#define SITE_GHOST_PC 20

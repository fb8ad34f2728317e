// Opens a file or folder to one more user, and to nobody else.
#pragma once

#include <stdint.h>

// Uses an access control list, or gives the file away where the file system has none.
void access_grant(int descriptor, uint32_t user);

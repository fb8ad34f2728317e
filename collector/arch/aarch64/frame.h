// Offsets that the thunks and the stubs share with C.
#pragma once

// In ArchRegisters.
#define SAVED_X18 128
#define SAVED_FLAGS 144
#define SAVED_FINGERPRINT 152
#define SAVED_NUMBER 160
#define SAVED_SIZE 176
#define SAVED_LINK 136

// Offsets that the thunks and the stubs share with C.
#pragma once

// In ArchRegisters.
#define SAVED_X18 128
#define SAVED_FLAGS 144
#define SAVED_FINGERPRINT 152
#define SAVED_NUMBER 160
#define SAVED_SIZE 176
#define SAVED_LINK 136

// Where in a stub, behind its code, the pc of its ghost frame is kept (stubs.S).
#define STUB_GHOST_PC 24

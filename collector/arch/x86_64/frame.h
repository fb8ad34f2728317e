// Offsets that the thunks and the stubs share with C.
#pragma once

// In ArchRegisters.
#define SAVED_RAX 48
#define SAVED_FINGERPRINT 80
#define SAVED_FLAGS 88
#define SAVED_SIZE 104

// The first byte of a stub at which the real return address has been pushed.
#define STUB_PUSHED 12

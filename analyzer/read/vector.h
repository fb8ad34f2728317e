// The text parser's vector operations. Each CPU's header has, in instructions that every model of
// it knows:
//
// uint32_t vector_find_blanks(const char *bytes)
//     Bit i is set if bytes[i] is a space or below it, for 16 bytes.
// bool vector_parse_three(const char *const ends[3], const size_t lengths[3], uint64_t numbers[3])
//     Reads three decimal numbers of 1 to 16 digits, and may read the 16 bytes before each end.
//     False if a byte is no digit.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VECTOR_BYTES = 16 };

// 16 bytes from this + n keep the last n bytes of a vector.
static const uint8_t vector_tail_mask[2 * VECTOR_BYTES] = {[16 ... 31] = 0xff};

#if defined(__x86_64__)
#include "analyzer/read/vector_x86_64.h"
#elif defined(__aarch64__)
#include "analyzer/read/vector_aarch64.h"
#else
#error "no vector operations for this CPU"
#endif

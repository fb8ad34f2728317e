// The text parser's vector operations. Each CPU's header has, in instructions that every model of
// it knows:
//
// uint32_t vector_find_blanks(const char *bytes)
//     Bit i is set if bytes[i] is a space or below it, for 16 bytes.
// uint32_t vector_find_newlines(const char *bytes)
//     The same for newlines.
// bool vector_parse_two(const char *first_end, const char *second_end, size_t length,
//                       uint64_t numbers[2])
//     Reads two decimal numbers of `length` digits, 1 to 16, and may read the 16 bytes before each
//     end. False if a byte is no digit.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VECTOR_BYTES = 16 };

// 16 bytes from this + n keep the last n bytes of a vector.
static const uint8_t vector_tail_mask[2 * VECTOR_BYTES] = {[16 ... 31] = 0xff};

#include "vector_cpu.h"

// The operations of vector.h in NEON.
#pragma once

#include <arm_neon.h>

// One bit for each byte of a comparison's result.
static inline uint32_t vector_gather_bits(uint8x16_t found)
{
    found = vandq_u8(found, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)));
    found = vpaddq_u8(found, found);
    found = vpaddq_u8(found, found);
    found = vpaddq_u8(found, found);
    return vgetq_lane_u16(vreinterpretq_u16_u8(found), 0);
}

static inline uint32_t vector_find_blanks(const char *bytes)
{
    return vector_gather_bits(vcleq_u8(vld1q_u8((const uint8_t *)bytes), vdupq_n_u8(' ')));
}

static inline uint32_t vector_find_newlines(const char *bytes)
{
    return vector_gather_bits(vceqq_u8(vld1q_u8((const uint8_t *)bytes), vdupq_n_u8('\n')));
}

static inline uint8x16_t vector_load_digits(const char *end, size_t length)
{
    return vandq_u8(vsubq_u8(vld1q_u8((const uint8_t *)end - VECTOR_BYTES), vdupq_n_u8('0')),
                    vld1q_u8(vector_tail_mask + length));
}

// Each step weighs every other lane and adds its neighbour.
static inline uint64_t vector_fold_digits(uint8x16_t digits)
{
    uint16x8_t twos = vpaddlq_u8(vmulq_u8(digits, vreinterpretq_u8_u16(vdupq_n_u16(1 << 8 | 10))));
    uint32x4_t fours =
        vpaddlq_u16(vmulq_u16(twos, vreinterpretq_u16_u32(vdupq_n_u32(1 << 16 | 100))));
    uint64x2_t eights =
        vpaddlq_u32(vmulq_u32(fours, vreinterpretq_u32_u64(vdupq_n_u64(1ULL << 32 | 10000))));
    return vgetq_lane_u64(eights, 0) * 100000000 + vgetq_lane_u64(eights, 1);
}

static inline bool vector_parse_two(const char *first_end, const char *second_end, size_t length,
                                    uint64_t numbers[2])
{
    uint8x16_t first = vector_load_digits(first_end, length);
    uint8x16_t second = vector_load_digits(second_end, length);
    numbers[0] = vector_fold_digits(first);
    numbers[1] = vector_fold_digits(second);
    return vmaxvq_u8(vmaxq_u8(first, second)) <= 9;
}

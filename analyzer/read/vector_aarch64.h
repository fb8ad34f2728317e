// The operations of vector.h in NEON.
#pragma once

#include <arm_neon.h>

static inline uint32_t vector_find_blanks(const char *bytes)
{
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    uint8x16_t found = vandq_u8(vcleq_u8(vld1q_u8((const uint8_t *)bytes), vdupq_n_u8(' ')), bits);
    found = vpaddq_u8(found, found);
    found = vpaddq_u8(found, found);
    found = vpaddq_u8(found, found);
    return vgetq_lane_u16(vreinterpretq_u16_u8(found), 0);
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

static inline bool vector_parse_three(const char *const ends[3], const size_t lengths[3],
                                      uint64_t numbers[3])
{
    uint8x16_t first = vector_load_digits(ends[0], lengths[0]);
    uint8x16_t second = vector_load_digits(ends[1], lengths[1]);
    uint8x16_t third = vector_load_digits(ends[2], lengths[2]);
    numbers[0] = vector_fold_digits(first);
    numbers[1] = vector_fold_digits(second);
    numbers[2] = vector_fold_digits(third);
    return vmaxvq_u8(vmaxq_u8(vmaxq_u8(first, second), third)) <= 9;
}

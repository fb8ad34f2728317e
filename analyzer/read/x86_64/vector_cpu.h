// The operations of vector.h in SSE2.
#pragma once

#include <emmintrin.h>

static inline __m128i vector_load(const void *bytes)
{
    return _mm_loadu_si128(bytes);
}

static inline uint32_t vector_find_blanks(const char *bytes)
{
    __m128i text = vector_load(bytes);
    return _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_min_epu8(text, _mm_set1_epi8(' ')), text));
}

static inline uint32_t vector_find_newlines(const char *bytes)
{
    return _mm_movemask_epi8(_mm_cmpeq_epi8(vector_load(bytes), _mm_set1_epi8('\n')));
}

static inline __m128i vector_load_digits(const char *end, size_t length)
{
    return _mm_and_si128(_mm_sub_epi8(vector_load(end - VECTOR_BYTES), _mm_set1_epi8('0')),
                         vector_load(vector_tail_mask + length));
}

// Sixteen digits become four numbers of four.
static inline __m128i vector_fold_digits(__m128i digits)
{
    __m128i weights = _mm_set1_epi16(10 << 8 | 1);
    __asm__("" : "+x"(weights)); // or gcc spells the multiplication as five shifts and additions
    __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(digits, weights), 8);
    return _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
}

// Two such results become two whole numbers.
static inline __m128i vector_fold_fours(__m128i first, __m128i second)
{
    __m128i eights =
        _mm_madd_epi16(_mm_packs_epi32(first, second), _mm_set1_epi32(1 << 16 | 10000));
    return _mm_add_epi64(_mm_mul_epu32(eights, _mm_set1_epi64x(100000000)),
                         _mm_srli_epi64(eights, 32));
}

static inline bool vector_parse_two(const char *first_end, const char *second_end, size_t length,
                                    uint64_t numbers[2])
{
    __m128i first = vector_load_digits(first_end, length);
    __m128i second = vector_load_digits(second_end, length);
    __m128i both = vector_fold_fours(vector_fold_digits(first), vector_fold_digits(second));
    numbers[0] = _mm_cvtsi128_si64(both);
    numbers[1] = _mm_cvtsi128_si64(_mm_unpackhi_epi64(both, both));
    return !_mm_movemask_epi8(_mm_adds_epu8(_mm_max_epu8(first, second), _mm_set1_epi8(0x80 - 10)));
}

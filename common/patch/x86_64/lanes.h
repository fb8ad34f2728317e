// Searching code 128 positions at a time, with vectors that every CPU has.
#pragma once

#include <stdint.h>
#include <string.h>

typedef uint8_t Lanes __attribute__((vector_size(16)));

// A test of a block may look this many bytes past it.
enum { LANE_COUNT = 16, BLOCK_SIZE = 8 * LANE_COUNT, BLOCK_LOOKAHEAD = 8 };

static inline Lanes lanes_load(const uint8_t *bytes)
{
    Lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

// Returns all ones in the lanes where a match starts. `offset` is that of the first lane.
typedef Lanes LaneTest(const uint8_t *bytes, size_t offset, const void *context);
typedef void LaneVisitor(size_t offset, void *context);

static inline __attribute__((always_inline)) void
lanes_search_block(const uint8_t *bytes, size_t base, size_t size, LaneTest *test,
                   LaneVisitor *visit, void *context)
{
    // Bit k of lane j stands for position 16k + j, which needs no instruction to gather masks.
    Lanes hits = {0};
#pragma GCC unroll 8
    for (unsigned k = 0; k < 8; k++)
        if (k * LANE_COUNT < size)
            hits |=
                test(bytes + k * LANE_COUNT, base + k * LANE_COUNT, context) & (uint8_t)(1 << k);
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
#pragma GCC unroll 2
    for (unsigned half = 0; half < 2; half++)
        for (uint64_t bits = halves[half]; bits; bits &= bits - 1) {
            unsigned bit = __builtin_ctzll(bits);
            size_t offset = (bit % 8) * LANE_COUNT + bit / 8 + half * 8;
            if (size >= BLOCK_SIZE || offset < size)
                visit(base + offset, context);
        }
}

// Visits, in no set order, the offsets below `size` that match. Reads no more than `available`
// bytes, and takes the rest as zero. It is inline so that `test` and `visit` become so too.
static inline __attribute__((always_inline)) void lanes_search(const uint8_t *bytes, size_t size,
                                                               size_t available, LaneTest *test,
                                                               LaneVisitor *visit, void *context)
{
    size_t base = 0;
    for (; base + BLOCK_SIZE + BLOCK_LOOKAHEAD <= size; base += BLOCK_SIZE)
        lanes_search_block(bytes + base, base, BLOCK_SIZE, test, visit, context);
    for (; base < size; base += BLOCK_SIZE) {
        uint8_t padded[BLOCK_SIZE + BLOCK_LOOKAHEAD];
        const uint8_t *block = bytes + base;
        if (available - base < sizeof padded) {
            memset(padded, 0, sizeof padded);
            block = memcpy(padded, block, available - base);
        }
        lanes_search_block(block, base, size - base, test, visit, context);
    }
}

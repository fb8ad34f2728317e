#include "analyzer/model/packed.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, MOST_SORTED_BY_INSERTION = 32 };

static inline uint64_t read_number(PackedReader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *reader->at++;
        reader->left--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

PackedReader packed_set_read(const PackedSet *set)
{
    return (PackedReader){.at = set->bytes, .left = set->length};
}

static inline bool read_item(PackedReader *reader)
{
    if (!reader->left)
        return false;
    reader->item.ns += read_number(reader);
    reader->item.count = 1;
    if (reader->left && !*reader->at) {
        read_number(reader);
        reader->item.count = read_number(reader);
    }
    return true;
}

bool packed_reader_next(PackedReader *reader)
{
    return read_item(reader);
}

typedef struct {
    uint8_t *start, *at;
    uint64_t last_ns;
} Writer;

static Writer start_writing(size_t most_bytes)
{
    uint8_t *bytes = g_malloc(most_bytes + 1);
    return (Writer){.start = bytes, .at = bytes};
}

static inline void write_item(Writer *writer, DurationCount item)
{
    writer->at = packed_write(writer->at, item.ns - writer->last_ns);
    writer->last_ns = item.ns;
    if (item.count > 1)
        writer->at = packed_write(packed_write(writer->at, 0), item.count);
}

// A copy, since shrinking the block in place would leave the heap full of holes.
static PackedSet finish_writing(Writer *writer)
{
    g_autofree uint8_t *bytes = writer->start;
    size_t length = writer->at - bytes;
    return (PackedSet){g_memdup2(bytes, length), length};
}

static PackedSet merge(const PackedSet *first, const PackedSet *second)
{
    // At worst, two items of one byte become one of three.
    Writer writer = start_writing(2 * (first->length + second->length));
    PackedReader a = packed_set_read(first);
    PackedReader b = packed_set_read(second);
    for (bool has_a = read_item(&a), has_b = read_item(&b); has_a || has_b;) {
        bool takes_a = has_a && (!has_b || a.item.ns <= b.item.ns);
        bool takes_b = has_b && (!has_a || b.item.ns <= a.item.ns);
        write_item(&writer, (DurationCount){takes_a ? a.item.ns : b.item.ns,
                                            takes_a * a.item.count + takes_b * b.item.count});
        if (takes_a)
            has_a = read_item(&a);
        if (takes_b)
            has_b = read_item(&b);
    }
    return finish_writing(&writer);
}

void packed_set_absorb(PackedSet *into, PackedSet *from)
{
    PackedSet taken = *from;
    *from = (PackedSet){0};
    if (!taken.length || !into->length) {
        g_free(taken.length ? into->bytes : taken.bytes);
        *into = taken.length ? taken : *into;
        return;
    }
    PackedSet both = merge(into, &taken);
    g_free(into->bytes);
    g_free(taken.bytes);
    *into = both;
}

void packed_set_add_counts(PackedSet *set, uint64_t first_ns, const uint64_t *counts, size_t length)
{
    Writer writer = start_writing(length * (2 * PACKED_MOST_BYTES + 1));
    for (size_t i = 0; i < length; i++)
        if (counts[i])
            write_item(&writer, (DurationCount){first_ns + i, counts[i]});
    PackedSet added = finish_writing(&writer);
    packed_set_absorb(set, &added);
}

void packed_log_grow(PackedLog *log)
{
    log->capacity += log->capacity / 2 + 2 * PACKED_MOST_BYTES;
    log->bytes = g_realloc(log->bytes, log->capacity);
}

static void sort_by_insertion(uint64_t *numbers, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t number = numbers[i];
        size_t place = i;
        for (; place > 0 && numbers[place - 1] > number; place--)
            numbers[place] = numbers[place - 1];
        numbers[place] = number;
    }
}

// A radix sort, which takes a tenth of qsort's time. Returns `numbers` or `spare`.
static uint64_t *sort(uint64_t *numbers, uint64_t *spare, size_t count, uint64_t used_bits)
{
    if (count <= MOST_SORTED_BY_INSERTION) {
        sort_by_insertion(numbers, count);
        return numbers;
    }
    for (unsigned shift = 0; shift < 64 && used_bits >> shift; shift += DIGIT_BITS) {
        uint32_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(numbers[i] >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[(numbers[i] >> shift) % DIGITS]++] = numbers[i];
        uint64_t *sorted = spare;
        spare = numbers;
        numbers = sorted;
    }
    return numbers;
}

void packed_set_take_log(PackedSet *set, PackedLog *log)
{
    size_t count = 0;
    for (size_t i = 0; i < log->length; i++)
        count += log->bytes[i] < 0x80;
    if (!count)
        return;
    g_autofree uint64_t *numbers = g_new(uint64_t, 2 * count);
    PackedReader reader = {.at = log->bytes, .left = log->length};
    uint64_t used_bits = 0;
    for (size_t i = 0; i < count; i++)
        used_bits |= numbers[i] = read_number(&reader);
    const uint64_t *sorted = sort(numbers, numbers + count, count, used_bits);

    Writer writer = start_writing(2 * (size_t)log->length);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && sorted[end] == sorted[start])
            end++;
        write_item(&writer, (DurationCount){sorted[start], end - start});
    }
    log->length = 0;
    PackedSet added = finish_writing(&writer);
    packed_set_absorb(set, &added);
}

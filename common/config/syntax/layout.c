// Places the members of a record as gcc and clang do on Linux, or where attributes say.
#include "common/config/syntax/parser.h"

typedef struct {
    uint64_t next_bit;
    uint64_t end_bit;
    uint64_t align;
} Layout;

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t natural_position(const Member *member, uint64_t next_bit, uint64_t align,
                                 uint64_t stated_align, bool is_packed)
{
    if (!member->is_bit_field)
        return type_align_up(next_bit, 8 * align);
    uint64_t unit_bits = 8 * larger(member->type->align, 1);
    uint64_t position = stated_align ? type_align_up(next_bit, 8 * stated_align) : next_bit;
    bool straddles = position % unit_bits + member->bit_width > 8 * member->type->size;
    bool starts_unit = member->bit_width == 0 || (straddles && !is_packed);
    return starts_unit ? type_align_up(position, unit_bits) : position;
}

static bool place_member(Parser *parser, Layout *layout, Member *member,
                         const Attributes *attributes, bool in_packed_record)
{
    bool is_separator = member->is_bit_field && member->bit_width == 0;
    bool is_packed = in_packed_record || attributes_have(attributes, ATTRIBUTE_PACKED);
    uint64_t stated_align = attributes->values[ATTRIBUTE_ALIGNED];
    uint64_t align = larger(is_packed && !is_separator ? 1 : member->type->align, stated_align);

    if (attributes->present & (1 << ATTRIBUTE_OFFSET | 1 << ATTRIBUTE_BIT_OFFSET))
        member->bit_offset =
            8 * attributes->values[ATTRIBUTE_OFFSET] + attributes->values[ATTRIBUTE_BIT_OFFSET];
    else
        member->bit_offset =
            natural_position(member, layout->next_bit, align, stated_align, is_packed);
    if (!member->is_bit_field && member->bit_offset % 8)
        return parser_fail(parser, "only a bit-field may begin inside a byte");

    uint64_t bits = member->is_bit_field ? member->bit_width : 8 * (uint64_t)member->type->size;
    layout->next_bit = member->bit_offset + bits;
    layout->end_bit = larger(layout->end_bit, layout->next_bit);
    if (member->name || !member->is_bit_field || parser->scope->machine->unnamed_bit_fields_align)
        layout->align = larger(layout->align, align);
    return true;
}

static bool has_variants(const Type *record)
{
    for (size_t i = 0; i < record->count; i++) {
        if (record->members[i].is_variant)
            return true;
    }
    return false;
}

static bool set_size(Parser *parser, Type *record, const Attributes *attributes, Layout layout)
{
    uint64_t extent = type_align_up(layout.end_bit, 8) / 8;
    uint64_t align = larger(layout.align, attributes->values[ATTRIBUTE_ALIGNED]);
    if (attributes_have(attributes, ATTRIBUTE_ALIGN))
        align = attributes->values[ATTRIBUTE_ALIGN];
    uint64_t size = type_align_up(extent, align);
    if (attributes_have(attributes, ATTRIBUTE_SIZE)) {
        size = attributes->values[ATTRIBUTE_SIZE];
        // A variant may be longer than its union, as a Unix address is than a struct sockaddr.
        if (size < extent && !has_variants(record))
            return parser_fail(parser, "the members take %lu bytes, more than size(%lu)", extent,
                               size);
        while (size % align)
            align /= 2;
    }
    if (larger(size, extent) > TYPE_MAX_SIZE)
        return parser_fail(parser, "a struct is larger than 2 GiB");
    record->size = size;
    record->align = align;
    record->natural_align = layout.align < align ? layout.align : align;
    return true;
}

bool record_lay_out(Parser *parser, Type *record, const Attributes *attributes, Member *members,
                    const Attributes *member_attributes)
{
    Layout layout = {.align = 1};
    uint64_t weight = 1;
    record->nesting = 1;
    record->is_nontrivial = attributes_have(attributes, ATTRIBUTE_NONTRIVIAL);
    record->is_transparent = attributes_have(attributes, ATTRIBUTE_TRANSPARENT);
    for (size_t i = 0; i < record->count; i++) {
        if (record->is_union)
            layout.next_bit = 0;
        if (!place_member(parser, &layout, &members[i], &member_attributes[i],
                          attributes_have(attributes, ATTRIBUTE_PACKED)))
            return false;
        const Type *type = members[i].type;
        record->nesting = larger(record->nesting, type->nesting + 1);
        record->is_nontrivial |= type->is_nontrivial;
        weight += type->weight;
    }
    if (record->nesting > TYPE_MAX_NESTING)
        return parser_fail(parser, "nested more than %d deep", TYPE_MAX_NESTING);
    if (weight > TYPE_MAX_WEIGHT)
        return parser_fail(parser, "a struct holds more than %d members", TYPE_MAX_WEIGHT);
    record->weight = weight;
    return record->is_complete = set_size(parser, record, attributes, layout);
}

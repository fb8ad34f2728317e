// What the decoder shares with the parsers of the two formats.
#pragma once

#include "analyzer/read/decoder.h"
#include "analyzer/read/name_cache.h"

// Readable bytes on either side of a block, so that vector loads need no bounds checks.
enum { DECODER_MARGIN = 128 };

struct Decoder {
    NameCache names;
    const RecordBlock *block;
    char *buffer;
    size_t buffer_size;
    uint32_t pending_details; // as BatchCall.details, for the next call
    uint32_t pending_id;      // its DETAIL_FUNCTION
    bool is_out_of_order;
    Batch batch;
};

// `at` points into the batch's bytes.
void decoder_add_flaw(Decoder *decoder, Flaws *flaws, const char *at, const char *reason);
// Takes in a line that is not a call. Returns what is wrong with it, or NULL.
const char *decoder_add_line(Decoder *decoder, Span text);
// `values` lies in the batch's bytes. Returns what is wrong with the call, or NULL.
const char *decoder_add_call(Decoder *decoder, uint32_t id, Span symbol, uint64_t enter_ns,
                             uint64_t leave_ns, Span values);

void decoder_parse_text(Decoder *decoder);
void decoder_parse_binary(Decoder *decoder);

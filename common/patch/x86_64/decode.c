// The opcode maps are those of the Intel SDM, volume 2, appendix A.
#include "common/patch/x86_64/decode.h"

#include <string.h>

// What follows an opcode:
//   .  nothing       m  ModRM            b  imm8             B  ModRM, imm8
//   w  imm16         z  imm16 or imm32   Z  ModRM and z      v  z, or imm64 with REX.W
//   a  an address    e  imm16, imm8      j  rel8             J  rel32
//   t  ModRM, and imm8 for `test`        T  ModRM, and z for `test`
//   r  ModRM that always names registers p  it is a prefix   x  it is invalid
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"  // 00
                                     "mmmmbzxxmmmmbzxx"  // 10
                                     "mmmmbzpxmmmmbzpx"  // 20
                                     "mmmmbzpxmmmmbzpx"  // 30
                                     "pppppppppppppppp"  // 40
                                     "................"  // 50
                                     "xxxmppppzZbB...."  // 60
                                     "jjjjjjjjjjjjjjjj"  // 70
                                     "BZxBmmmmmmmmmmmm"  // 80
                                     "..........x....."  // 90
                                     "aaaa....bz......"  // a0
                                     "bbbbbbbbvvvvvvvv"  // b0
                                     "BBw.xxBZe.w..bx."  // c0
                                     "mmmmxxx.mmmmmmmm"  // d0
                                     "jjjjbbbbJJxj...."  // e0
                                     "p.pp..tT......mm"; // f0

static const char two_byte_forms[] = "mmmmx.....x.xm.B"  // 00
                                     "mmmmmmmmmmmmmmmm"  // 10
                                     "rrrrxxxxmmmmmmmm"  // 20
                                     "......x.xxxxxxxx"  // 30
                                     "mmmmmmmmmmmmmmmm"  // 40
                                     "mmmmmmmmmmmmmmmm"  // 50
                                     "mmmmmmmmmmmmmmmm"  // 60
                                     "BBBBmmm.mmmmmmmm"  // 70
                                     "JJJJJJJJJJJJJJJJ"  // 80
                                     "mmmmmmmmmmmmmmmm"  // 90
                                     "...mBmmm...mBmmm"  // a0
                                     "mmmmmmmmmmBmmmmm"  // b0
                                     "mmBmBBBm........"  // c0
                                     "mmmmmmmmmmmmmmmm"  // d0
                                     "mmmmmmmmmmmmmmmm"  // e0
                                     "mmmmmmmmmmmmmmmm"; // f0

// Prefixes can take 14 bytes, and what follows them is read before its length is checked.
enum { LOOKAHEAD = 32 };

typedef struct {
    const uint8_t *bytes;
    unsigned at;
    bool is_16_bit;
    bool has_32_bit_address;
    uint8_t repeat; // f2, f3 or 0
} Reader;

int32_t x86_read_int32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

bool x86_is_endbr(const uint8_t *bytes, size_t available)
{
    return available >= X86_ENDBR_SIZE && memcmp(bytes, "\xf3\x0f\x1e\xfa", X86_ENDBR_SIZE) == 0;
}

static void read_prefixes(Reader *reader, X86Instruction *instruction)
{
    for (; reader->at < X86_MAX_SIZE; reader->at++) {
        uint8_t byte = reader->bytes[reader->at];
        if (one_byte_forms[byte] != 'p')
            return;
        instruction->rex = (byte & 0xf0) == 0x40 ? byte : 0;
        if (instruction->rex)
            continue;
        reader->is_16_bit |= byte == 0x66;
        reader->has_32_bit_address |= byte == 0x67;
        instruction->is_locked |= byte == 0xf0;
        if (byte == 0xf2 || byte == 0xf3)
            reader->repeat = byte;
    }
}

static void read_vector_prefix(Reader *reader, X86Instruction *instruction)
{
    const uint8_t *prefix = reader->bytes + reader->at;
    instruction->is_vector = true;
    if (prefix[0] == 0xc5) {
        instruction->map = 1;
        reader->at += 2;
        return;
    }
    instruction->rex = (uint8_t)~prefix[1] >> 5;
    instruction->map = prefix[1] & (prefix[0] == 0x62 ? 0x07 : 0x1f);
    reader->at += prefix[0] == 0x62 ? 4 : 3;
}

static char form_in_map(const Reader *reader, const X86Instruction *instruction)
{
    uint8_t opcode = instruction->opcode;
    switch (instruction->map) {
    case 0:
        return instruction->is_vector ? 'x' : one_byte_forms[opcode];
    case 1:
        if (instruction->is_vector)
            return opcode == 0x77 ? '.' : two_byte_forms[opcode] == 'B' ? 'B' : 'm';
        // AMD's extrq and insertq take two immediates.
        return opcode == 0x78 && (reader->is_16_bit || reader->repeat) ? 'W'
                                                                       : two_byte_forms[opcode];
    case 2:
    case 5:
    case 6:
    case 9:
        return 'm';
    case 3:
    case 8:
        return 'B';
    case 10:
        return 'Z';
    default:
        return 'x';
    }
}

static char read_opcode(Reader *reader, X86Instruction *instruction)
{
    const uint8_t *next = reader->bytes + reader->at;
    if (next[0] == 0x0f) {
        instruction->map = next[1] == 0x38 ? 2 : next[1] == 0x3a ? 3 : 1;
        reader->at += instruction->map == 1 ? 1 : 2;
    } else if (next[0] == 0xc4 || next[0] == 0xc5 || next[0] == 0x62 ||
               (next[0] == 0x8f && (next[1] & 0x18))) {
        read_vector_prefix(reader, instruction);
    }
    instruction->opcode_at = reader->at;
    instruction->opcode = reader->bytes[reader->at++];
    return form_in_map(reader, instruction);
}

static void read_relative_field(Reader *reader, X86Instruction *instruction, unsigned size)
{
    instruction->field_at = reader->at;
    instruction->field_size = size;
    reader->at += size;
}

// Returns the ModRM byte's `reg` field.
static unsigned read_modrm(Reader *reader, X86Instruction *instruction)
{
    instruction->modrm_at = reader->at;
    uint8_t modrm = reader->bytes[reader->at++];
    unsigned mod = modrm >> 6, base = modrm & 7;
    if (mod == 0 && base == 5) {
        read_relative_field(reader, instruction, 4);
    } else if (mod != 3) {
        if (base == 4)
            base = reader->bytes[reader->at++] & 7;
        reader->at += mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0;
    }
    return (modrm >> 3) & 7;
}

static bool read_operands(Reader *reader, X86Instruction *instruction, char form)
{
    bool is_wide = instruction->rex & X86_REX_W;
    unsigned word_size = reader->is_16_bit && !is_wide ? 2 : 4, immediate_size = 0;
    switch (form) {
    case '.':
        break;
    case 'm':
    case 'B':
    case 'W':
    case 'Z':
        read_modrm(reader, instruction);
        immediate_size = form == 'm' ? 0 : form == 'B' ? 1 : form == 'W' ? 2 : word_size;
        break;
    case 't':
    case 'T':
        if (read_modrm(reader, instruction) < 2)
            immediate_size = form == 't' ? 1 : word_size;
        break;
    case 'j':
    case 'J':
        read_relative_field(reader, instruction, form == 'j' ? 1 : 4);
        break;
    case 'b':
    case 'r':
        immediate_size = 1;
        break;
    case 'w':
    case 'e':
        immediate_size = form == 'w' ? 2 : 3;
        break;
    case 'z':
    case 'v':
        immediate_size = form == 'v' && is_wide ? 8 : word_size;
        break;
    case 'a':
        immediate_size = reader->has_32_bit_address ? 4 : 8;
        break;
    default:
        return false;
    }
    reader->at += immediate_size;
    return true;
}

static X86Kind one_byte_kind(const Reader *reader, const X86Instruction *instruction)
{
    static const X86Kind group_ff[8] = {
        [2] = X86_INDIRECT_CALL, X86_UNMOVABLE, X86_INDIRECT_JUMP, X86_INDIRECT_JUMP};
    uint8_t modrm = reader->bytes[instruction->modrm_at];
    switch (instruction->opcode) {
    case 0x70 ... 0x7f:
        return X86_BRANCH;
    case 0x90:
        return (instruction->rex & X86_REX_B) || reader->repeat ? X86_PLAIN : X86_FILLER;
    case 0xcc:
        return X86_FILLER;
    case 0xc2:
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xf4:
        return X86_STOP;
    case 0xc7:
        return modrm == 0xf8 ? X86_XBEGIN : X86_PLAIN;
    case 0xcd:
        return X86_SYSTEM_CALL;
    case 0xe0 ... 0xe3:
        return X86_COUNT_BRANCH;
    case 0xe8:
        return X86_CALL;
    case 0xe9:
    case 0xeb:
        return X86_JUMP;
    case 0xff:
        return group_ff[(modrm >> 3) & 7];
    default:
        return X86_PLAIN;
    }
}

static X86Kind two_byte_kind(uint8_t opcode)
{
    switch (opcode) {
    case 0x05:
    case 0x34:
        return X86_SYSTEM_CALL;
    case 0x0b:
    case 0xb9:
    case 0xff:
        return X86_STOP;
    case 0x1f:
        return X86_FILLER;
    case 0x80 ... 0x8f:
        return X86_BRANCH;
    default:
        return X86_PLAIN;
    }
}

static void classify(const Reader *reader, X86Instruction *instruction)
{
    if (!instruction->is_vector && instruction->map < 2)
        instruction->kind = instruction->map ? two_byte_kind(instruction->opcode)
                                             : one_byte_kind(reader, instruction);
    // Intel and AMD disagree on what a 16-bit branch means.
    bool is_branch = instruction->kind >= X86_JUMP && instruction->kind <= X86_INDIRECT_JUMP;
    bool is_16_bit = reader->is_16_bit && !(instruction->rex & X86_REX_W);
    bool is_eip_relative =
        reader->has_32_bit_address && instruction->modrm_at && instruction->field_at;
    if ((is_branch && is_16_bit) || is_eip_relative) {
        instruction->kind = X86_UNMOVABLE;
    } else if (instruction->kind == X86_XBEGIN) {
        instruction->field_at = instruction->modrm_at + 1;
        instruction->field_size = 4;
    }
}

// Flattened, as sweeps spend their time here.
__attribute__((flatten)) bool x86_decode(const uint8_t *bytes, size_t available, uint64_t address,
                                         X86Instruction *instruction)
{
    uint8_t padded[LOOKAHEAD];
    if (available < LOOKAHEAD) {
        memset(padded, 0, sizeof padded);
        bytes = memcpy(padded, bytes, available);
    }
    Reader reader = {.bytes = bytes};
    *instruction = (X86Instruction){0};
    read_prefixes(&reader, instruction);
    char form = read_opcode(&reader, instruction);
    if (!read_operands(&reader, instruction, form) || reader.at > X86_MAX_SIZE ||
        reader.at > available)
        return false;
    instruction->size = reader.at;
    classify(&reader, instruction);
    if (instruction->field_at) {
        const uint8_t *field = bytes + instruction->field_at;
        instruction->target =
            address + instruction->size +
            (instruction->field_size == 1 ? (int8_t)*field : x86_read_int32(field));
    }
    return true;
}

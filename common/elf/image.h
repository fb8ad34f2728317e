// A bounds-checked reader of 64-bit little-endian ELF files, small enough for the collector.
// No content of the file can make it read outside the file. Addresses are ELF virtual addresses.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/problem.h"

typedef struct ElfImage ElfImage;

typedef struct {
    const char *name; // without @VERSION; lives as long as the image
    uint64_t address;
    uint64_t size;
    bool is_ifunc;       // `address` is that of the resolver
    bool is_exported;    // global or weak, and visible to other modules
    bool is_old_version; // name@VERSION, which new programs no longer bind to
} ElfFunction;

// Maps the file, and keeps no descriptor. Returns NULL with a problem that names the path.
ElfImage *elf_image_open(const char *path, Problem *problem);
// Borrows `bytes`. `name` is for messages.
ElfImage *elf_image_from_memory(const void *bytes, size_t size, const char *name, Problem *problem);
void elf_image_close(ElfImage *image);

uint16_t elf_image_machine(const ElfImage *image);
// Lower-case hex, or NULL.
const char *elf_image_build_id(const ElfImage *image);
// NULL if there is none.
const char *elf_image_soname(const ElfImage *image);
const Elf64_Phdr *elf_image_segments(const ElfImage *image, size_t *count);
// The value of the first dynamic entry with this tag, or 0.
uint64_t elf_image_dynamic_value(const ElfImage *image, int64_t tag);
// The `size` bytes that load at `address`, or NULL unless the file holds them all.
const uint8_t *elf_image_bytes(const ElfImage *image, uint64_t address, size_t size);

// Visits each function that .symtab or .dynsym defines, but not `.cold` parts. One that is in both
// tables may be visited twice. This is one pass with no sorting, as every start-up pays for it.
void elf_image_each_function(ElfImage *image, void (*visit)(const ElfFunction *, void *),
                             void *context);

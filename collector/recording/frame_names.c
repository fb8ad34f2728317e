#include "collector/recording/frame_names.h"

#include <string.h>

#include "collector/modules/loader.h"
#include "collector/output/listed_addresses.h"

typedef struct {
    FrameNames *names;
    const Module *module;
    uint64_t shift; // from where it lies to where it is listed
    bool is_whole;
} Search;

bool frame_names_ask(FrameNames *names, uint64_t address)
{
    return vector_add(&names->frames, (FrameName){.address = address});
}

static int compare_frames(const void *left_item, const void *right_item)
{
    const FrameName *left = left_item, *right = right_item;
    return (left->address > right->address) - (left->address < right->address);
}

// The index of the first frame at or above `address`.
static size_t index_of(const FrameNames *names, uint64_t address)
{
    size_t low = 0, high = names->frames.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (names->frames.items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t add_text(Search *search, const char *text)
{
    FrameNames *names = search->names;
    size_t size = strlen(text) + 1, offset = names->text.count;
    if (!vector_reserve(&names->text, size)) {
        search->is_whole = false;
        return 0;
    }
    memcpy(names->text.items + offset, text, size);
    names->text.count += size;
    return offset;
}

static bool is_better(const FrameNames *names, const ElfFunction *function, const FrameName *frame)
{
    if (!frame->function)
        return true;
    ElfFunction known = {names->text.items + frame->function, .is_exported = frame->is_exported,
                         .is_old_version = frame->is_old_version};
    return elf_function_compare_aliases(function, &known) < 0;
}

static void consider_function(const ElfFunction *function, void *context)
{
    Search *search = context;
    FrameNames *names = search->names;
    uint64_t start = search->module->bias + search->shift + function->address;
    size_t name = 0;
    for (size_t i = index_of(names, start);
         i < names->frames.count && names->frames.items[i].address - start < function->size; i++) {
        FrameName *frame = &names->frames.items[i];
        if (is_better(names, function, frame)) {
            frame->function = name = name ?: add_text(search, function->name);
            frame->is_exported = function->is_exported;
            frame->is_old_version = function->is_old_version;
        }
    }
}

static void search_module(Search *search)
{
    const Module *module = search->module;
    search->shift = listed_address(module->start) - module->start;
    size_t first = index_of(search->names, module->start + search->shift);
    size_t end = index_of(search->names, module->end + search->shift);
    if (first == end)
        return;
    for (size_t path = add_text(search, module->path); first < end; first++) {
        search->names->frames.items[first].module = path;
        search->names->frames.items[first].shift = search->shift;
    }
    ElfImage *image = module_reopen(module);
    if (!image)
        return;
    elf_image_each_function(image, consider_function, search);
    elf_image_close(image);
}

bool frame_names_find(FrameNames *names)
{
    if (names->frames.count)
        qsort(names->frames.items, names->frames.count, sizeof(FrameName), compare_frames);
    size_t distinct = 0;
    for (size_t i = 0; i < names->frames.count; i++)
        if (!distinct ||
            names->frames.items[distinct - 1].address != names->frames.items[i].address)
            names->frames.items[distinct++] = names->frames.items[i];
    names->frames.count = distinct;

    Search search = {names, .is_whole = true};
    add_text(&search, "");
    for (search.module = loader_catch_up(); search.module; search.module = search.module->next)
        if (search.module->map)
            search_module(&search);
    return search.is_whole;
}

RecordFrame frame_names_describe(const FrameNames *names, uint64_t address, const char *text)
{
    const FrameName *frame = &names->frames.items[index_of(names, address)];
    return (RecordFrame){address - frame->shift, text + frame->function, text + frame->module};
}

void frame_names_clear(FrameNames *names)
{
    free(names->frames.items);
    free(names->text.items);
}

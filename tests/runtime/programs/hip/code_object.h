/* Loads AMDGPU code objects into host memory, for the stand-in. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(holds, why) ((holds) ? (void)0 : (fprintf(stderr, "stand-in: %s\n", why), abort()))
#define AT(type, bytes, offset) (*(type *)((char *)(bytes) + (offset)))

/* Set in every device address, so that the host faults if it follows one. */
#define ON_DEVICE (1ull << 62)

typedef struct {
  uint32_t name, kind;
  uint64_t address, size;
} Symbol;

typedef struct {
  char *memory;
  size_t size, count, slots;
  const Symbol *symbols, **by_name;
  const char *names;
  /* For each byte, how many from there on are in a symbol that has been resolved. */
  uint32_t *resolved;
} Code;

/* The place of `name` in the hash table, which is empty if there is no such symbol. */
static const Symbol **slot_of(Code *code, const char *name) {
  size_t slot = 0;
  for (const char *letter = name; *letter; letter++) slot = slot * 1000003 + *letter;
  for (;; slot++) {
    const Symbol **found = &code->by_name[slot % code->slots];
    if (!*found || !strcmp(code->names + (*found)->name, name)) return found;
  }
}

static const char *entry_for(const char *bundle, const char *architecture) {
  const char *entry = bundle + 32;
  size_t processor = strcspn(architecture, ":");
  for (uint64_t left = AT(uint64_t, bundle, 24); left--;) {
    const char *end = entry + 24 + AT(uint64_t, entry, 16);
    if (!memcmp(end - processor, architecture, processor)) return bundle + AT(uint64_t, entry, 0);
    entry = end;
  }
  return 0;
}

static char *read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  char *bytes = calloc(1 << 20, 1);
  REQUIRE(file && fread(bytes, 1, 1 << 20, file) && !fclose(file), path);
  return bytes;
}

/* Null if the image has nothing for this architecture. */
static Code *load(const char *image, const char *architecture) {
  /* A test that compresses an image leaves the plain one beside it. */
  if (!memcmp(image, "CCOB", 4)) image = read_file("uncompressed");
  const char *elf = *image == '_' ? entry_for(image, architecture) : image;
  if (!elf) return 0;
  const char *first = elf + AT(uint64_t, elf, 40), *end = first + 64 * AT(uint16_t, elf, 60);
  Code *code = calloc(1, sizeof *code);
  for (const char *section = first; section < end; section += 64) {
    size_t last = AT(uint64_t, section, 16) + AT(uint64_t, section, 32);
    if (AT(uint64_t, section, 8) & 2 && last > code->size) code->size = last;
  }
  char *memory = code->memory = calloc(code->size, 1);
  code->resolved = calloc(code->size, 4);
  for (const char *section = first; section < end; section += 64)
    if (AT(uint64_t, section, 8) & 2 && AT(uint32_t, section, 4) != 8)
      memcpy(memory + AT(uint64_t, section, 16), elf + AT(uint64_t, section, 24), AT(uint64_t, section, 32));
  for (const char *section = first; section < end; section += 64) {
    uint64_t *words = (uint64_t *)(memory + AT(uint64_t, section, 16));
    size_t count = AT(uint64_t, section, 32) / 24;
    if (AT(uint32_t, section, 4) == 11) {
      code->symbols = (Symbol *)words, code->count = count;
      code->names = memory + AT(uint64_t, first, 64 * AT(uint32_t, section, 40) + 16);
    }
    for (; AT(uint32_t, section, 4) == 4 && count--; words += 3)
      if (words[1] == 13) /* R_AMDGPU_RELATIVE64 */
        AT(uint64_t, memory, words[0]) = (uint64_t)(memory + words[2]) | ON_DEVICE;
  }
  code->by_name = calloc(code->slots = 4 * code->count + 1, sizeof(Symbol *));
  for (size_t index = 1; index < code->count; index++)
    *slot_of(code, code->names + code->symbols[index].name) = &code->symbols[index];
  return code;
}

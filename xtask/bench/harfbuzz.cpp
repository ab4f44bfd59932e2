// Shapes text with the font in the first argument, in a way that the second picks, and prints how
// many page faults the process has had.
#include <sys/resource.h>

#include "harfbuzz.cc"

int main(int, char **argv) {
  static const char *const texts[] = {"Office fluff, 1/2 AVAST", "مرحبا بالعالم", "שָׁלוֹם עוֹלָם",
                                      "Γειά σου κόσμε", "ສະບາຍດີ", "नमस्ते दुनिया", "한글 ᄒᆞᆫ"};
  unsigned seed = atoi(argv[2]);
  hb_face_t *face = hb_face_create(hb_blob_create_from_file(argv[1]), 0);
  hb_font_t *font = hb_font_create(face);
  hb_buffer_t *buffer = hb_buffer_create();
  for (unsigned repeat = 0; repeat <= seed % 5; repeat++)
    hb_buffer_add_utf8(buffer, texts[seed % 7], -1, 0, -1);
  hb_buffer_guess_segment_properties(buffer);
  hb_shape(font, buffer, nullptr, 0);
  if (seed % 3 == 0) hb_font_draw_glyph(font, seed, hb_draw_funcs_create(), nullptr);
  if (seed % 4 == 0) hb_face_collect_unicodes(face, hb_set_create());

  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_minflt + usage.ru_majflt);
  return hb_buffer_get_length(buffer) == 0;
}

/* Continues a prompt greedily. */
#include <deltatune/deltatune.h>

#include <stdio.h>
#include <string.h>

enum { capacity = 4096 };

static bool print(int32_t token, const char* text, size_t size, void* file) {
  (void)token;
  return fwrite(text, 1, size, file) == size;
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: example_c MODEL cpu|gpu PROMPT\n", stderr);
    return 2;
  }
  const deltatune_load_options options = {.device = strcmp(argv[2], "cpu") == 0 ? DELTATUNE_CPU : 0};
  deltatune_model* model = NULL;
  deltatune_sequence* sequence = NULL;
  int32_t tokens[capacity];
  size_t count = 0;

  deltatune_error* error = deltatune_load(argv[1], &options, &model);
  if (!error) error = deltatune_encode(model, argv[3], strlen(argv[3]), tokens, capacity, &count);
  if (!error) error = deltatune_start(model, capacity, NULL, &sequence);
  if (!error) error = deltatune_append(sequence, tokens, count);
  if (!error) error = deltatune_generate(sequence, 12, NULL, print, stdout);
  putchar('\n');

  const int status = deltatune_error_kind(error);
  if (error) fprintf(stderr, "error: %s\n", deltatune_error_message(error));
  deltatune_error_free(error);
  deltatune_sequence_free(sequence);
  deltatune_model_free(model);
  return status;
}

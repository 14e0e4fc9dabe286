// Word count in MR-MPI. Usage: mpirun mrmpi INPUT OUTPUT_FOLDER
//
// Each chunk of text goes through compress, the library's combiner, so that
// everything stays in memory and only sums are sent.
#include <fcntl.h>
#include <mrmpi/keyvalue.h>
#include <mrmpi/mapreduce.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <string>

#include "prompt.h"

using namespace MAPREDUCE_NS;

namespace {

constexpr long kChunkBytes = 2 << 20;
constexpr int kChunkPageMiB = 32, kTotalPageMiB = 1024;

struct Text {
  char *begin, *end;
};

bool in_word[256];

bool InWord(const char *p) { return in_word[static_cast<unsigned char>(*p)]; }

void Must(bool ok, const char *what) {
  if (ok) return;
  perror(what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// Cut returns the first place from an offset on that is not within a word.
char *Cut(Text text, long offset) {
  char *p = text.begin + std::min(offset, text.end - text.begin);
  while (p > text.begin && p < text.end && InWord(p)) p++;
  return p;
}

void Split(int, KeyValue *out, void *chunk) {
  auto [p, end] = *static_cast<Text *>(chunk);
  while (p < end) {
    char *word = p;
    while (p < end && InWord(p)) p++;
    if (p > word) out->add(word, p - word, nullptr, 0);
    if (p < end) p++;
  }
}

void Count(char *word, int size, char *, int n, int *, KeyValue *out, void *) {
  Must(n > 0, "a word's values do not fit one page");
  out->add(word, size, reinterpret_cast<char *>(&n), sizeof n);
}

void Sum(char *word, int size, char *values, int n, int *, KeyValue *out, void *) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += reinterpret_cast<int *>(values)[i];
  out->add(word, size, reinterpret_cast<char *>(&sum), sizeof sum);
}

void Keep(char *word, int size, char *value, int value_size, void *out) {
  static_cast<KeyValue *>(out)->add(word, size, value, value_size);
}

void CountShare(int rank, KeyValue *out, void *whole) {
  Text text = *static_cast<Text *>(whole);
  int ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MapReduce local(MPI_COMM_SELF);
  local.memsize = kChunkPageMiB;
  local.freepage = 0;
  for (long at = rank * kChunkBytes; at < text.end - text.begin; at += ranks * kChunkBytes) {
    Text chunk{Cut(text, at), Cut(text, at + kChunkBytes)};
    local.map(1, Split, &chunk);
    local.compress(Count, nullptr);
    local.scan(Keep, out);
  }
}

void Print(char *word, int size, char *count, int, void *file) {
  fprintf(static_cast<FILE *>(file), "%.*s\t%d\n", size, word, *reinterpret_cast<int *>(count));
}

Text Open(const char *path) {
  struct stat info;
  int fd = open(path, O_RDONLY);
  Must(fd >= 0 && fstat(fd, &info) == 0, path);
  char *data = static_cast<char *>(mmap(nullptr, info.st_size, PROT_READ, MAP_PRIVATE, fd, 0));
  Must(data != MAP_FAILED, path);
  return {data, data + info.st_size};
}

void CountWords(const char *input, const std::string &folder) {
  Text text = Open(input);
  MapReduce total(MPI_COMM_WORLD);
  total.memsize = kTotalPageMiB;
  total.freepage = 0;
  total.map(total.num_procs(), CountShare, &text);
  total.collate(nullptr);
  total.reduce(Sum, nullptr);

  mkdir(folder.c_str(), 0777);  // another rank may be first
  std::string path = folder + "/part-" + std::to_string(total.my_proc());
  FILE *file = fopen(path.c_str(), "w");
  Must(file != nullptr, path.c_str());
  total.scan(Print, file);
  Must(fclose(file) == 0, path.c_str());
}

}  // namespace

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int c = 0; c < 128; c++) in_word[c] = isalnum(c) || c == '_';
  CountWords(argv[1], argv[2]);
  return finalize_promptly();
}

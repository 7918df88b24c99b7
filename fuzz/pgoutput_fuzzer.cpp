#include "pgoutput_input.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  rowtide::fuzz::decode_all({data, size});
  return 0;
}

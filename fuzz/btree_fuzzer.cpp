#include "pages_input.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  rowtide::fuzz::read_btree_page({data, size});
  return 0;
}

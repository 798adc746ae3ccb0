# Run by tests/cuda/run. Files are renamed into place, because other processes may be using them.
BUILT := ../../../build/stand-in
CXXFLAGS := -std=c++17 -O2 -fPIC -fno-semantic-interposition -fcf-protection=none -Wall -Wextra -Wno-sign-compare
# The precompiled header is used only under the flags that it was made with.
KERNEL_COMPILER := $(CXX) -std=c++17 -Og -pipe -w -fPIC -fvisibility-inlines-hidden -fno-gnu-unique \
	-ffp-contract=off -fwrapv -fno-strict-aliasing -fno-exceptions -fno-asynchronous-unwind-tables \
	-fno-math-errno -fno-use-linker-plugin -fsanitize=alignment -fno-sanitize-recover=alignment
OBJECTS := $(patsubst %.cpp,$(BUILT)/%.o,$(filter-out cublas.cpp,$(wildcard *.cpp)))
HEADERS := $(wildcard *.hpp device/*.hpp) Makefile

all: $(BUILT)/libcuda.so.1 $(BUILT)/prelude.hpp.gch $(BUILT)/libcublasLt.so.13

$(BUILT)/%.o: %.cpp $(HEADERS)
	$(CXX) $(CXXFLAGS) -DKERNEL_COMPILER='"$(KERNEL_COMPILER)"' -c $< -o $@

$(BUILT)/libcuda.so.1: $(OBJECTS)
	$(CXX) -shared -Wl,-soname,$(@F) $^ -o $@.new && mv $@.new $@

$(BUILT)/libcublas.so.13: cublas.cpp $(BUILT)/libcuda.so.1
	$(CXX) $(CXXFLAGS) -I../../../ctensor/_backends -shared -Wl,-soname,$(@F) $^ -o $@.new && mv $@.new $@

# pathfinder loads this library along with cuBLAS. Nothing in it is called.
$(BUILT)/libcublasLt.so.13: $(BUILT)/libcublas.so.13
	ln -sf $(<F) $@

# One file with all its includes, which is also part of each compiled kernel's key.
$(BUILT)/prelude.hpp: $(HEADERS)
	$(KERNEL_COMPILER) -E -P -dD -xc++ device/prelude.hpp -o $@.new && mv $@.new $@

$(BUILT)/prelude.hpp.gch: $(BUILT)/prelude.hpp
	$(KERNEL_COMPILER) -xc++-header $< -o $@.new && mv $@.new $@

# `make` regenerates engine/target/data/ from LLVM 22's static libraries (Debian: llvm-22-dev).
LLVM_CONFIG ?= llvm-config-22
BUILD ?= ../../target/extract-target
CXXFLAGS := $(shell $(LLVM_CONFIG) --cxxflags) -O1
LIBS := $(shell $(LLVM_CONFIG) --ldflags --link-static --libs amdgpucodegen amdgpudisassembler amdgpuasmparser)
OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard *.cpp))

.PHONY: data
data: $(BUILD)/extract-target
	$< ../../engine/target/data

$(BUILD)/extract-target: $(OBJECTS)
	$(CXX) $^ -o $@ $(LIBS) -lz -l:libzstd.so.1

$(BUILD)/%.o: %.cpp $(wildcard *.h)
	@mkdir -p $(BUILD)
	$(CXX) $(CXXFLAGS) -c $< -o $@

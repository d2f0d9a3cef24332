# libFuzzer targets: each tests/fuzz/fuzz_NAME.c runs the whole analysis on one format. See docs/testing.md.

FUZZ_CC      ?= clang
FUZZ_SECONDS ?= 60
FUZZ_DIR     := $(BUILD)/fuzz
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZ_NAMES   := $(patsubst tests/fuzz/fuzz_%.c,%,$(filter tests/fuzz/fuzz_%,$(FUZZ_SOURCES)))
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ_DIR)/%.o,$(filter-out analyzer/cli/%,$(ANALYZER_SOURCES)) $(FUZZ_SOURCES))
FUZZ_SHARED  := $(filter-out $(FUZZ_DIR)/tests/fuzz/fuzz_%,$(FUZZ_OBJECTS))

# The limits are faults too: a few kB of input must not take seconds or gigabytes.
FUZZ_FLAGS = -max_len=16384 -mutate_depth=3 -timeout=10 -rss_limit_mb=2048 -malloc_limit_mb=512 -verbosity=0 -print_funcs=0 \
             -print_final_stats=1 $(if $(filter 0,$(FUZZ_SECONDS)),-runs=0,-max_total_time=$(FUZZ_SECONDS))

# These are for speed. Repeating a failure without them shows where the memory was allocated and freed.
FUZZ_ASAN := malloc_context_size=0:quarantine_size_mb=32

.PHONY: fuzz fuzz-seeds $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ_DIR)/fuzz_% fuzz-seeds
	ASAN_OPTIONS=$(FUZZ_ASAN) $< $(FUZZ_FLAGS) -artifact_prefix=$(FUZZ_DIR)/$*- $(FUZZ_DIR)/corpus/$*

fuzz-seeds: $(TOOLS)/pytest
	PYTHONPATH=tests $(TOOLS)/python tests/fuzz/seeds.py $(FUZZ_DIR)/corpus

$(FUZZ_NAMES:%=$(FUZZ_DIR)/fuzz_%): $(FUZZ_DIR)/%: $(FUZZ_DIR)/tests/fuzz/%.o $(FUZZ_SHARED)
	$(FUZZ_CC) $(SANITIZE_FLAGS) -fsanitize=fuzzer -Wl,--wrap=elf_file_open -o $@ $^ $(ANALYZER_LIBS)

# The shim's own parsers.
FUZZ_OBJECTS += $(patsubst %,$(FUZZ_DIR)/preload/%.o,stack/eh_frame intercept/seccomp_filter sampler/line_table)
$(FUZZ_DIR)/fuzz_line_table: $(FUZZ_DIR)/preload/sampler/line_table.o
$(FUZZ_DIR)/fuzz_seccomp: $(FUZZ_DIR)/preload/intercept/seccomp_filter.o
$(FUZZ_DIR)/fuzz_eh_frame: $(FUZZ_DIR)/preload/stack/eh_frame.o

$(FUZZ_OBJECTS): $(FUZZ_DIR)/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(ANALYZER_CFLAGS) $(SANITIZE_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

-include $(FUZZ_OBJECTS:.o=.d)

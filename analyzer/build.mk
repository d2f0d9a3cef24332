# The analyzer, built three times: for use, and for the tests with the memory sanitizers and with ThreadSanitizer.

ANALYZER_SOURCES := $(wildcard analyzer/*/*.c analyzer/*/*/*.c preload/format/*.c preload/runs/*.c)
PROTO_SOURCES    := $(patsubst analyzer/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard analyzer/export/*.proto))
PROTO_OBJECTS    := $(PROTO_SOURCES:.c=.o)
ANALYZER_CFLAGS  := $(BASE_CFLAGS) -Ianalyzer -Ipreload -isystem $(BUILD)/generated -pthread
ANALYZER_LIBS    := $(PROTO_OBJECTS) -lprotobuf-c -lyajl -lsqlite3 -lz -lzstd -ldw -lelf -liberty -lm -pthread
SANITIZE_FLAGS   := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
RACES_FLAGS      := -Og -g1 -fsanitize=thread

ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%.c=$(BUILD)/%.o)
SANITIZE_OBJECTS := $(ANALYZER_SOURCES:%.c=$(BUILD)/sanitize/%.o)
RACES_OBJECTS    := $(ANALYZER_SOURCES:%.c=$(BUILD)/races/%.o)

# Each tests/unit/test_*.c is a program; the other sources there are helpers that all of them share.
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/sanitize/%.o)
UNIT_TESTS   := $(patsubst %.c,$(BUILD)/sanitize/%,$(filter tests/unit/test_%,$(UNIT_SOURCES)))
UNIT_SHARED  := $(filter-out $(BUILD)/sanitize/analyzer/cli/% $(UNIT_TESTS:=.o),$(SANITIZE_OBJECTS) $(UNIT_OBJECTS))

.PHONY: sanitize unit-tests
all: $(BUILD)/zernel $(BUILD)/zernel-analyze
sanitize: $(BUILD)/sanitize/zernel $(BUILD)/sanitize/zernel-analyze $(BUILD)/races/zernel-analyze

unit-tests: $(UNIT_TESTS)
	@status=0; for test in $(UNIT_TESTS); do $$test || status=1; done; exit $$status

$(BUILD)/zernel: $(ANALYZER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS)

$(BUILD)/sanitize/zernel: $(SANITIZE_OBJECTS)
	$(CC) $(SANITIZE_FLAGS) -o $@ $^ $(ANALYZER_LIBS)

$(BUILD)/races/zernel-analyze: $(RACES_OBJECTS)
	$(CC) $(RACES_FLAGS) -o $@ $^ $(ANALYZER_LIBS)

$(BUILD)/zernel-analyze $(BUILD)/sanitize/zernel-analyze: %-analyze: %
	ln -sf zernel $@

$(UNIT_TESTS): %: %.o $(UNIT_SHARED)
	$(CC) $(SANITIZE_FLAGS) -o $@ $^ $(ANALYZER_LIBS) -lcmocka

$(ANALYZER_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ANALYZER_CFLAGS) $(CFLAGS) -c -o $@ $<

$(SANITIZE_OBJECTS) $(UNIT_OBJECTS): $(BUILD)/sanitize/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ANALYZER_CFLAGS) $(SANITIZE_FLAGS) -c -o $@ $<

$(BUILD)/sanitize/tests/unit/test_occupancy.o: ANALYZER_CFLAGS += $(CUDA_CFLAGS) # its judge is NVIDIA's header

$(RACES_OBJECTS): $(BUILD)/races/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ANALYZER_CFLAGS) $(RACES_FLAGS) -c -o $@ $<

$(PROTO_SOURCES): $(BUILD)/generated/%.pb-c.c: analyzer/%.proto
	@mkdir -p $(@D)
	protoc-c -Ianalyzer --c_out=$(BUILD)/generated $<

$(PROTO_OBJECTS): %.o: %.c
	$(CC) -I$(BUILD)/generated $(CFLAGS) -c -o $@ $<

# The compiler's lists of dependencies leave out what base/embed.h builds in.
EMBEDDERS := $(patsubst %.c,%.o,$(shell grep -l 'base/embed.h' $(ANALYZER_SOURCES)))
$(foreach folder,$(BUILD) $(addprefix $(BUILD)/,sanitize races fuzz),$(EMBEDDERS:%=$(folder)/%)): $(wildcard analyzer/*/*.py analyzer/*/*/*.py analyzer/render/page/*)

# The same message code serves every build.
PROTO_USERS := $(PROTO_SOURCES:$(BUILD)/generated/%.pb-c.c=analyzer/%.o)
$(foreach folder,$(BUILD) $(addprefix $(BUILD)/,sanitize races fuzz),$(PROTO_USERS:%=$(folder)/%)): $(PROTO_OBJECTS)

-include $(patsubst %.o,%.d,$(ANALYZER_OBJECTS) $(RACES_OBJECTS) $(SANITIZE_OBJECTS) $(UNIT_OBJECTS))

# Each bench_NAME.py is a benchmark. `make bench` runs them all, and `make bench BENCH=NAME` one.

BENCH          ?= *
BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,launch_loop launch_loop.so libfloor.so libinstant.so libhold_sampler.so)

.PHONY: bench
programs: $(BENCH_PROGRAMS)

bench: $(TOOLS)/pytest all simgpu-for-torch $(BENCH_PROGRAMS) $(WORKLOAD_DIR)/soak $(BUILD)/gpu-kit-programs/libcupti_counter.so
	@for bench in tests/bench/bench_$(BENCH).py; do PYTHONPATH=tests $(TOOLS)/python $$bench || exit; done

$(BUILD)/bench/launch_loop: tests/bench/launch_loop.cu | $(BUILD)/bench $(DRIVER_STUB)
	$(WORKLOAD_CU) $(WORKLOAD_LINK)
$(BUILD)/bench/launch_loop.so: tests/bench/launch_loop.cu | $(BUILD)/bench $(DRIVER_STUB)
	$(WORKLOAD_CU) -shared -Xcompiler -fPIC $(WORKLOAD_LINK)
$(BUILD)/bench/lib%.so: tests/bench/lib%.c | $(BUILD)/bench $(DRIVER_STUB)
	$(WORKLOAD_C) -shared -fPIC $(WORKLOAD_LINK)

$(BUILD)/bench:
	mkdir -p $@

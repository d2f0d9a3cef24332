/* Native stacks, by symbol names alone: PyTorch's operators, and Rust. */
#include "fake_trace.h"
#include "unit.h"

struct symbol {
    const char *function, *file;
};

static const struct symbol *symbols; /* a frame's offset is an index into this */

static size_t name_function(void *fake, struct location locations[MAX_INLINED_FRAMES]) {
    const struct symbol *symbol = &symbols[locations->offset];
    locations->function = fake_text(fake, symbol->function);
    locations->file = fake_text(fake, symbol->file);
    locations->line = locations->file ? 7 : 0;
    return 1;
}

/* One launch from these frames, innermost first. */
static const struct summary *launch_from(struct fake_trace *fake, const char *module, const struct symbol *frames,
                                         size_t count) {
    symbols = frames;
    fake->trace.stacks.symbolizer = (struct symbolizer){name_function, fake};
    uint32_t stack = 0;
    while (count--)
        stack = fake_native(fake, stack, module, count);
    fake_call(fake, "cudaLaunchKernel", 0, 1)->origin.native = stack;
    return fake_analyze(fake, 1);
}

static void operators_lose_their_overloads(void **state) {
    static const struct symbol frames[] = {
        {"at::native::add_kernel()", ""},
        {"at::_ops::add__Tensor::redispatch(c10::DispatchKeySet)", ""},
        {"at::_ops::linear::call(at::Tensor const&)", ""},
        {"at::_ops::sum_dim_IntList::call(at::Tensor const&)", ""},
    };
    const struct operator_summary *found =
        launch_from(*state, "/venv/libtorch_cpu.so", frames, COUNT_OF(frames))->hotspots.operators.items;
    assert_string_equal(found->name, "aten::add_");
    assert_string_equal(found->outer, "aten::sum");
    assert_false(found->backward);
}

static void backward_work_belongs_to_its_node(void **state) {
    static const struct symbol frames[] = {
        {"at::_ops::_softmax_backward_data::call(at::Tensor const&)", ""},
        {"torch::autograd::generated::details::helper()", ""},
        {"torch::autograd::generated::SoftmaxBackward0::apply(std::vector<at::Tensor>&&)", ""},
        {"torch::autograd::Engine::evaluate_function()", ""},
    };
    const struct operator_summary *found =
        launch_from(*state, "/venv/libtorch_cpu.so", frames, COUNT_OF(frames))->hotspots.operators.items;
    assert_string_equal(found->name, "aten::_softmax_backward_data");
    assert_string_equal(found->outer, "SoftmaxBackward0");
    assert_true(found->backward);
}

static void a_rust_site_is_past_its_crates(void **state) {
    static const struct symbol frames[] = {
        {"_ZN6cudarc6driver6result13launch_kernel17h0123456789abcdefE", ""},
        {"_ZN4core4cell4Cell3set17h0123456789abcdefE", "/rustc/59807616e/library/core/src/cell.rs"},
        {"_ZN6candle6Tensor6matmul17h0123456789abcdefE", "/home/ada/.cargo/registry/src/candle/tensor.rs"},
        {"_RNvCs1234_6solver4step", "src/main.rs"},
        {"_ZN3std2rt10lang_start17h0123456789abcdefE", ""},
    };
    const struct summary *summary = launch_from(*state, "/opt/solver", frames, COUNT_OF(frames));
    const struct site *site = summary->sites.items[0].site;
    assert_string_equal(site->function, "solver::step");
    assert_string_equal(site->library->function, "candle::Tensor::matmul");
    assert_int_equal(summary->hotspots.functions.count, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(operators_lose_their_overloads),
        FAKE_TRACE_TEST(backward_work_belongs_to_its_node),
        FAKE_TRACE_TEST(a_rust_site_is_past_its_crates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

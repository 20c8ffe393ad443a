// C = A B in bf16 with sums in f32, by oneDNN. The input is A and then B in f32, and C fills the
// first half of the output. The first call converts A and B to the layouts that oneDNN likes best.
#include <dnnl.h>
#include <stdio.h>
#include <stdlib.h>

static dnnl_engine_t engine;
static dnnl_stream_t stream;

static void check(dnnl_status_t status) {
    if (status != dnnl_success) {
        fprintf(stderr, "oneDNN fails with status %d\n", status);
        exit(1);
    }
}

static dnnl_memory_desc_t matrix(long rows, long columns, dnnl_data_type_t type,
                                 dnnl_format_tag_t order) {
    dnnl_memory_desc_t shape;
    check(dnnl_memory_desc_create_with_tag(&shape, 2, (dnnl_dims_t){rows, columns}, type, order));
    return shape;
}

static dnnl_memory_t memory(const_dnnl_memory_desc_t shape, const void* at) {
    dnnl_memory_t made;
    check(dnnl_memory_create(&made, shape, engine, (void*)at));
    return made;
}

static void execute(dnnl_primitive_t primitive, int count, const dnnl_exec_arg_t* arguments) {
    check(dnnl_primitive_execute(primitive, stream, count, arguments));
    check(dnnl_stream_wait(stream));
}

static dnnl_memory_t converted(const float* values, long rows, long columns,
                               const_dnnl_memory_desc_t to) {
    const dnnl_memory_desc_t from = matrix(rows, columns, dnnl_f32, dnnl_ab);
    const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, memory(from, values)},
                                         {DNNL_ARG_TO, memory(to, DNNL_MEMORY_ALLOCATE)}};
    dnnl_primitive_desc_t plan;
    dnnl_primitive_t reorder;
    check(dnnl_reorder_primitive_desc_create(&plan, from, engine, to, engine, NULL));
    check(dnnl_primitive_create(&reorder, plan));
    execute(reorder, 2, arguments);
    return arguments[1].memory;
}

void peer(const float* in, float* out) {
    static dnnl_primitive_t matmul;
    static dnnl_exec_arg_t arguments[] = {
        {DNNL_ARG_SRC, 0}, {DNNL_ARG_WEIGHTS, 0}, {DNNL_ARG_DST, 0}};
    if (!matmul) {
        check(dnnl_engine_create(&engine, dnnl_cpu, 0));
        check(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
        const dnnl_memory_desc_t a = matrix(ROWS, DEPTH, dnnl_bf16, dnnl_format_tag_any),
                                 b = matrix(DEPTH, COLUMNS, dnnl_bf16, dnnl_format_tag_any),
                                 c = matrix(ROWS, COLUMNS, dnnl_bf16, dnnl_ab);
        dnnl_primitive_desc_t plan;
        check(dnnl_matmul_primitive_desc_create(&plan, engine, a, b, NULL, c, NULL));
        check(dnnl_primitive_create(&matmul, plan));
        arguments[0].memory =
            converted(in, ROWS, DEPTH, dnnl_primitive_desc_query_md(plan, dnnl_query_src_md, 0));
        arguments[1].memory =
            converted(in + ROWS * DEPTH, DEPTH, COLUMNS,
                      dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0));
        arguments[2].memory = memory(c, out);
    }
    execute(matmul, 3, arguments);
}

//! Sharded tensors and placement in jobs.

use crate::support::{Folder, Ran};

const ADD: &str = r#"
version = 1

[program]
buffers = [{ index = 0, over = "a" }, { index = 1, over = "b" }, { index = 16, over = "sum" }]
kernels.compute.source = """
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
void kernel_main() {
    compute_kernel_hw_startup(0, 1, 16);
    add_init(0, 1);
    for (uint32_t tile = 0; tile < 4; tile++) {
        tile_regs_acquire();
        add_tiles(0, 1, tile, tile, 0);
        tile_regs_commit();
        tile_regs_wait();
        pack_tile(0, 16);
        tile_regs_release();
    }
}"""

[tensors]
a = { file = "a.npy", format = "bf16", SHARD }
b = { shape = [128, 128], fill = 0.5, SHARD }
sum = { shape = [128, 128], save = "sum.npy", SHARD }

[[launches]]
CORES
"#;

fn on_a_card_grid(folder: &Folder, words: &str) -> Ran {
    Ran::of(folder.command(words).env("KOMOREBI_GRID", "12x10"))
}

fn add(shard: &str, cores: &str) -> String {
    ADD.replace("SHARD", &format!("shard = {{ {shard} }}")).replace("CORES", cores)
}

#[test]
fn a_sharded_add_is_right_on_a_range_a_rectangle_and_a_list() {
    let folder = Folder::new();
    let a = Vec::from_iter((0..128 * 128).map(|place| f64::from(place % 101)));
    folder.save("a.npy", &[128, 128], &a);
    let square = "{ columns = [6, 8], rows = [1, 3], by_columns = true }";
    for (shard, cores) in [
        (r#"by = "height", cores = 4"#.into(), "cores = 4".into()),
        (
            r#"by = "block", cores = 4, first = 9, shape = [64, 64]"#.into(),
            "first = 9\ncores = 4".into(),
        ),
        (format!(r#"by = "block", cores = {square}"#), format!("on = {square}")),
        (r#"by = "width", cores = [7, 50, 3, 4]"#.into(), "on = [3, 4, 7, 50]".into()),
    ] {
        folder.write("job.toml", add(&shard, &cores));
        on_a_card_grid(&folder, "run job.toml").succeeds();
        assert!(folder.load("sum.npy").1.iter().zip(&a).all(|(sum, a)| *sum == a + 0.5), "{shard}");
    }
}

#[test]
fn wrong_shards_and_buffers_are_refused_with_the_numbers() {
    let folder = Folder::new();
    folder.save("a.npy", &[128, 128], &[0.0; 128 * 128]);
    let right = add(r#"by = "height", cores = 4"#, "cores = 4");
    for (job, words) in [
        (add(r#"by = "height", cores = 3"#, ""), &["4 x 4 tiles", "3 x 1", "job.toml:"][..]),
        (add(r#"by = "rows", cores = 4"#, ""), &["height", "width", "block"]),
        (add(r#"by = "block", cores = [2, 2]"#, ""), &["core 2 is listed twice"]),
        (add(r#"by = "width", cores = 4"#, "cores = 8"), &["0-7", "0-3"]),
        (add(r#"by = "width", cores = 4"#, "on = [0, 120]"), &["no core 120"]),
        (add(r#"by = "width", cores = 4"#, "on = [0]\ncores = 1"), &["`on` names"]),
        (
            right.replace(r#"over = "b""#, r#"over = "b", format = "f32""#),
            &["buffer 1 is f32", "bf16"],
        ),
        (right.replace(r#"over = "b""#, r#"over = "c""#), &["no tensor `c`"]),
        (right.replace(r#", over = "b""#, ""), &["buffer 1 needs `pages`"]),
    ] {
        folder.write("job.toml", job);
        on_a_card_grid(&folder, "check job.toml").fails(2, words);
    }
}

#[test]
fn kernels_on_different_cores_have_one_layout_and_find_each_other_by_their_coordinates() {
    let folder = Folder::new();
    let job = r#"
version = 1

[[programs]]
name = "send"
reader_noc = 1
buffers = [{ index = 0, pages = 3 }, { index = 1, pages = 1 }, { index = 2, pages = 1, shares = 1 }]
semaphores = [0]
args.reader = [{ noc_x = 31 }, { noc_y = 31 }]
kernels.reader.source = """
void kernel_main() {
    const uint32_t x = get_arg_val<uint32_t>(0), y = get_arg_val<uint32_t>(1);
    noc_inline_dw_write(get_noc_addr(x, y, get_write_ptr(2)), 40 + noc_index);
    noc_async_write_barrier();
    noc_semaphore_inc(get_noc_addr(x, y, get_semaphore(0)), 1);
    noc_async_atomic_barrier();
}"""

[[programs]]
name = "receive"
buffers_of = "send"
args.reader = ["word"]
kernels.reader.source = """
void kernel_main() {
    using Word = volatile tt_l1_ptr uint32_t*;
    noc_semaphore_wait(Word(get_semaphore(0)), 1);
    *Word(get_arg_val<uint32_t>(0)) = *Word(get_write_ptr(1));
}"""

[tensors]
word = { shape = [1], format = "u32", layout = "row", shard = { by = "height", cores = [31] }, expect = { fill = 41 } }

[[launches]]
program = "send"
on = [2]

[[launches]]
program = "receive"
on = [31]
together = true
"#;
    folder.write("job.toml", job);
    on_a_card_grid(&folder, "run job.toml").succeeds();
    folder.write("job.toml", job.replace("noc_y = 31", "noc_y = 120"));
    on_a_card_grid(&folder, "run job.toml").fails(2, &["no core 120"]);
}

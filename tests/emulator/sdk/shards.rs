//! Sharded tensors, buffers over them, and where a launch runs.

use komorebi::{
    Buffer, Command, CoreSet, Format, IntoArgs, Kernel, Kernels, Layout, Program, ProgramBuilder,
    Result, Session, Sharding, Tensor,
    ndarray::{Array2, ArrayD, Axis, Slice},
};
use test_support::{PATIENCE, Random, call, emulator, repository};

#[track_caller]
fn refused<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("it should be refused").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

/// A random tensor, and the same in DRAM with the same pages. Each of 27 `kinds` is another choice
/// of the cut, the layout and the kind of set.
fn random_case(
    session: &Session,
    random: &mut Random,
    kind: usize,
) -> (ArrayD<f64>, Tensor, Tensor) {
    let mut cuts = [1 + random.below(3), 1 + random.below(3)];
    let cut = [Sharding::height, Sharding::width, Sharding::block][kind % 3];
    cuts.get_mut([1, 0, 2][kind % 3]).into_iter().for_each(|cuts| *cuts = 1);
    let (layout, unit) =
        [(Layout::Tile, [32, 32]), (Layout::ShortTile(4), [4, 32]), (Layout::Row, [1, 3])]
            [kind / 3 % 3];
    let (count, first) = (cuts[0] * cuts[1], random.below(9));
    let cores: CoreSet = match (kind + kind / 3 + kind / 9) % 3 {
        0 => (first..first + count).into(),
        1 => CoreSet::list((0..count).map(|shard| (first + 53 * shard) % 120)),
        _ => CoreSet::rectangle(first..first + cuts[0], 2..2 + cuts[1]).by_columns(),
    };
    let shard = unit.map(|unit| unit * (1 + random.below(3)));
    // The last tiles have padding.
    let [rows, columns] =
        [0, 1].map(|axis| shard[axis] * cuts[axis] - usize::from(layout != Layout::Row));
    let format = [Format::Bf16, Format::F32, Format::U8, Format::Bfp8]
        [random.below(3 + usize::from(layout == Layout::Tile))];
    let shape =
        if layout == Layout::Row { vec![cuts[0], shard[0], columns] } else { vec![rows, columns] };
    let values = ArrayD::from_shape_simple_fn(shape, || random.below(64) as f64);
    let tensor = session.sharded(&values, format, layout, &cut(cores).shape(shard)).unwrap();
    assert_eq!(tensor.shards().unwrap().shape(), shard);
    let plain = match layout {
        Layout::Row => {
            session.tensor_in(&values.to_shape((tensor.pages(), shard[1])).unwrap(), format, layout)
        }
        _ => session.tensor_in(&values, format, layout),
    };
    (values, tensor, plain.unwrap())
}

fn bytes(tensor: &Tensor) -> Vec<u8> {
    tensor.read_pages(0..tensor.pages()).unwrap()
}

#[test]
fn tensors_go_through_every_kind_of_sharding_and_back_whole_or_in_part() {
    let (session, mut random) = (emulator().open().unwrap(), Random(1));
    for kind in 0..270 {
        let (mut values, tensor, plain) = random_case(&session, &mut random, kind);
        assert_eq!(
            (tensor.read().unwrap(), bytes(&tensor)),
            (values.clone(), bytes(&plain)),
            "{kind}"
        );

        let start = random.below(values.shape()[0]);
        let rows = start..start + 1 + random.below(values.shape()[0] - start);
        let mut part = values.slice_axis_mut(Axis(0), Slice::from(rows.clone()));
        part += 1.0;
        tensor.write_rows(start, &part).unwrap();
        assert_eq!(tensor.read_rows::<f64, _>(rows).unwrap(), part, "{kind}");
        assert_eq!(tensor.read::<f64, _>().unwrap(), values, "{kind}");
    }
}

#[test]
fn a_kernel_finds_every_page_of_every_kind_of_sharding() {
    let (session, mut random) = (emulator().open().unwrap(), Random(2));
    let kernels =
        Kernels::new().file(Kernel::Reader, repository("tests/kernel_api_cases/shards.cpp"));
    for kind in 0..9 {
        let (_, tensor, plain) = random_case(&session, &mut random, kind);
        let copies = [(); 3]
            .map(|()| session.zeros_in(plain.shape(), plain.format(), plain.layout()).unwrap());
        let all = [&tensor].into_iter().chain(&copies);
        let addresses = Vec::from_iter(all.clone()).into_args();
        let program = all
            .fold(Program::builder("shards"), |program, it| program.accessor(Kernel::Reader, it))
            .kernels(kernels.clone())
            .place(CoreSet::list(tensor.shards().unwrap().cores().iter().copied()))
            .buffer(Buffer::tiles(0, 1, Format::F32))
            .core_args(Kernel::Reader, move |shard| [&addresses[..], &[shard.into()]].concat());
        session
            .launch(&program.build().unwrap(), PATIENCE)
            .unwrap_or_else(|error| panic!("{error}"));
        assert!(copies.iter().all(|copy| bytes(copy) == bytes(&plain)), "{kind}");
    }
}

#[test]
fn a_handler_uses_a_buffer_over_a_tensor_again_and_again_and_sees_what_the_host_wrote() {
    let session = emulator().poison(true).open().unwrap();
    let writer = r#"
        #include "komorebi/device/km_worker.hpp"
        void kernel_main() {
            km::Writer writer;
            writer.run([&](const km_command_t&) {
                for (uint32_t page = 0; page < 2; page++) {
                    km::l1(get_read_ptr(3))[0] += 1;
                    cb_pop_front(3, 1);
                }
                return true;
            });
        }"#;
    let mut values = Array2::<u32>::ones((4, 256));
    let tensor =
        session.sharded(&values, Format::U32, Layout::Row, &Sharding::height(5..7)).unwrap();
    let program = Program::builder("bump").kernels(Kernels::new().source(Kernel::Writer, writer));
    let run = session
        .load(&program.place(CoreSet::list([5, 6])).buffer_over(3, &tensor).build().unwrap())
        .unwrap();
    for _ in 0..3 {
        call(&run, Command::new(1)).unwrap();
        values.column_mut(0).map_inplace(|value| *value += 1);
        assert_eq!(tensor.read::<u32, _>().unwrap(), values);
        values *= 2;
        tensor.write(&values).unwrap();
    }
}

#[test]
fn shards_that_do_not_tile_or_fit_are_refused_with_the_numbers() {
    let session = emulator().open().unwrap();
    let zeros = |shape: [usize; 2], sharding| {
        session.sharded_zeros(shape, Format::Bf16, Layout::Tile, &sharding)
    };
    refused(zeros([192, 64], Sharding::height(0..4)), &["6 x 2 tiles", "4 x 1 equal shards"]);
    refused(zeros([96, 96], Sharding::block(0..4)), &["3 x 3 tiles", "2 x 2"]);
    for (shape, named) in [([48, 64], "48 x 64"), ([0, 64], "0 x 64"), ([128, 64], "128 x 64")] {
        refused(zeros([192, 64], Sharding::height(0..2).shape(shape)), &[named, "192 x 64"]);
    }
    refused(
        zeros([128, 64], Sharding::height(0..4).shape([64, 32])),
        &["2 x 2", "by height over 4"],
    );
    refused(zeros([2048, 1024], Sharding::width(0..2)), &["2048 x 512", "2097152 bytes"]);
    refused(zeros([0, 32], Sharding::width(0..1)), &["empty"]);
    refused(zeros([64, 32], Sharding::height(0..usize::MAX)), &["0 to 119"]);
    refused(zeros([64, 32], Sharding::height(3..3)), &["no cores"]);
    refused(zeros([64, 32], Sharding::height(CoreSet::list([2, 2]))), &["core 2 is listed twice"]);
    refused(
        zeros([64, 32], Sharding::height(CoreSet::rectangle(11..13, 0..1))),
        &["11..13", "12x10"],
    );
    // Where a square of blocks would not tile it, another grid does.
    let blocks = zeros([32, 256], Sharding::block(0..4)).unwrap();
    assert_eq!(blocks.shards().unwrap().shape(), [32, 64]);
    refused(blocks.slice(1, 0..64), &["sharded"]);
}

#[test]
fn buffers_and_placements_that_cannot_be_are_refused_with_the_numbers() {
    let session = emulator().open().unwrap();
    let a = session
        .sharded_zeros([128, 64], Format::Bf16, Layout::Tile, &Sharding::height(0..4))
        .unwrap();
    let tiles = |index, pages| Buffer::tiles(index, pages, Format::Bf16);
    let start = || {
        let kernels = Kernels::new().source(Kernel::Reader, "void kernel_main() {}");
        Program::builder("wrong").kernels(kernels).cores(0..4).buffer(tiles(1, 2))
    };
    let launch = |program: ProgramBuilder| session.launch(&program.build()?, PATIENCE);
    let over = |buffer| launch(start().buffer(buffer).buffer_over(0, &a));
    refused(over(Buffer::tiles(0, 1, Format::F32)), &["buffer 0 is f32", "tensor of bf16"]);
    refused(over(tiles(0, 3)), &["6144 bytes", "shard of 4096", "2 pages"]);
    refused(over(tiles(0, 2).tile_rows(16)), &["16 rows", "tiles of 32"]);
    refused(launch(start().cores(0..8).buffer_over(0, &a)), &["0-7", "0-3", "core 4 has no shard"]);
    refused(
        launch(start().buffer_over(0, &session.zeros([1], Format::Bf16).unwrap())),
        &["no shards"],
    );
    refused(launch(start().buffer_over(1, &a).buffer_sharing(1, 1)), &["two places"]);
    refused(launch(start().buffer_sharing(1, 1)), &["buffer 1, which is missing"]);
    refused(launch(start().buffer_sharing(2, 1)), &["buffer 2", "not declared"]);
    refused(
        launch(start().buffer(tiles(2, 3)).buffer_sharing(2, 1)),
        &["6144 bytes", "4096 of buffer 1"],
    );
    refused(launch(start().reader_noc(2)), &["NoC 2"]);
    refused(launch(start().place(CoreSet::list([120]))), &["no core 120"]);
    let foreign =
        emulator().open().unwrap().launch(&start().buffer_over(0, &a).build().unwrap(), PATIENCE);
    refused(foreign, &["buffer 0", "another session"]);

    let idle = || Program::builder("idle").kernels(Kernels::new().source(Kernel::Reader, ""));
    let load = |program: ProgramBuilder| session.load(&program.build()?);
    refused(load(idle().place(CoreSet::list([0, 2]))), &["no range", "launch it"]);
    refused(load(idle().reader_noc(1)), &["NoC 1", "launch it"]);
}

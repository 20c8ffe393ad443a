//! Streams over both movers, with the program in `kernels/movers`.

use std::fs;

use komorebi::{
    Buffer, BufferPair, Command, Format, Kernel, Kernels, Layout, Pattern, Program, ProgramBuilder,
    Result, Session, Tensor,
    ndarray::{Array3, Axis, arr2},
};
use test_support::{call, emulator, repository};

use super::{assert_says, schedules};

const FOLDER: &str = "tests/emulator/exchange/kernels/movers";
const TILES: usize = 100;

fn builder(format: Format) -> ProgramBuilder {
    let half = |index, pages| Buffer::tiles(index, pages, format);
    Program::builder("movers")
        .kernels(Kernels::folder(repository(FOLDER)))
        .cores(0..1)
        .buffer_pair(BufferPair::of(half(0, 12), half(1, 24)))
        .buffer_pair(BufferPair::tiles([2, 3], 12, format))
        .buffer_pair(BufferPair::tiles([16, 17], 12, format))
        .movement_compile_args([2, 2048])
}

fn walk_tensor(session: &Session, walk: [usize; 11]) -> Result<Tensor> {
    session.tensor_in(&arr2(&[walk.map(|word| word as u32)]), Format::U32, Layout::Sharded)
}

#[test]
fn random_walks_and_patterns_put_each_page_in_its_place() -> Result<()> {
    for (session, mut random) in schedules() {
        let numbers = Array3::from_shape_simple_fn((TILES, 32, 32), || random.below(255) as f32);
        let source = session.tensor(&numbers, Format::Bf16)?;
        let run = session.load(&builder(Format::Bf16).build()?)?;
        for case in 0..16 {
            let letters: String = (0..=random.below([24, 3][case / 8]))
                .map(|_| ['A', 'B'][random.below(2)])
                .collect();
            let pattern: Pattern = letters.parse()?;
            assert_eq!(pattern.to_string(), letters);
            let (item, rows) = [(1, 1), (3, 1), (4, 2), (6, 3), (12, 2)][random.below(5)];
            let (pitch, blocks, times) = (item / rows, random.below(7), 1 + random.below(3));
            let columns = 1 + random.below(pitch);
            let [first, block_step, row_step, column_step] = [(); 4].map(|()| random.below(7));
            let (last_rows, last_columns) = (1 + random.below(rows), 1 + random.below(columns));
            let walk = [
                first,
                blocks,
                block_step,
                rows,
                row_step,
                columns,
                column_step,
                pitch,
                item,
                last_rows,
                last_columns,
            ];

            // An item's size may change only where the halves' pointers are at a multiple of it.
            let whole = [0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1];
            let out = session.zeros([(blocks * times * item).max(24), 32, 32], Format::Bf16)?;
            let handler = ["copy", "through"][case % 2];
            let command = |pattern: Pattern, times: usize, walk| -> Result<Command> {
                Ok(Command::new(handler)
                    .args((&source, &out, pattern, times, &walk_tensor(&session, walk)?))
                    .result())
            };
            let moved_by_b = call(&run, command(pattern, times, walk)?)?.result();
            let got: Array3<f32> = out.read()?;

            let mut expected_by_b = 0;
            for (place, block) in (0..times).flat_map(|_| 0..blocks).enumerate() {
                let (rows, columns) =
                    if block + 1 == blocks { (last_rows, last_columns) } else { (rows, columns) };
                for (row, column) in
                    (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)))
                {
                    let page = first + block * block_step + row * row_step + column * column_step;
                    let tile = got.index_axis(Axis(0), place * item + row * pitch + column);
                    assert!(tile == numbers.index_axis(Axis(0), page), "{pattern} {walk:?}");
                }
                if letters.as_bytes()[place % letters.len()] == b'B' {
                    expected_by_b += (rows * columns + item) as u32;
                }
            }
            assert_eq!(moved_by_b, Some(expected_by_b), "{pattern} {walk:?}");

            for (mover, letter) in [(Kernel::Reader, "A"), (Kernel::Writer, "B")] {
                let mut rest = whole;
                rest[1] = 24 - pattern.blocks(mover, blocks * times) * item % 24;
                call(&run, command(letter.parse()?, 1, rest)?)?;
            }
        }
    }
    Ok(())
}

#[test]
fn each_mistake_in_a_stream_is_named_and_the_session_goes_on() -> Result<()> {
    let session = emulator().open()?;
    let numbers = Array3::from_shape_fn((8, 32, 32), |(tile, row, _)| (tile + row) as f32);
    let (source, out) =
        (session.tensor(&numbers, Format::Bf16)?, session.zeros([8, 32, 32], Format::Bf16)?);
    let command =
        |handler, pattern: u32, [rows, columns, pitch, item]: [usize; 4]| -> Result<Command> {
            let walk =
                walk_tensor(&session, [0, 2, 4, rows, 0, columns, 1, pitch, item, rows, columns])?;
            Ok(Command::new(handler).args((&source, &out, pattern, 1, &walk)))
        };
    let (ab, right) = ("AB".parse::<Pattern>()?.word(), [1, 4, 4, 4]);
    let cases = [
        (Format::Bf16, command("copy", 0, right)?, "a pattern of 0 letters"),
        (Format::Bf16, command("copy", 0x402, right)?, "a pattern of 2 letters with owners 0b100"),
        (Format::Bf16, command("copy", ab, [1, 4, 4, 0])?, "do not fit items of 0 pages"),
        (Format::Bf16, command("copy", ab, [2, 2, 3, 4])?, "blocks of 2 x 2 do not fit items of 4"),
        (Format::Bf16, command("copy", ab, [1, 4, 4, 8])?, "items of 8 pages, and buffer 0 has 12"),
        (Format::Bfp8, command("copy", ab, right)?, "pages of 2048 bytes"),
    ];
    for (format, command, phrase) in cases {
        assert_says(call(&session.load(&builder(format).build()?)?, command), "gave-up", &[phrase]);
    }
    let (copy, fill) = (command("copy", ab, right)?, command("fill", ab, right)?);
    let run = session.load(&builder(Format::Bf16).build()?)?;
    call(&run, copy)?;
    assert!(out.read::<f32, _>()? == numbers);
    assert_says(call(&run, fill), "gave-up", &["changes whether it fills or drains buffer"]);
    Ok(())
}

#[test]
fn a_movement_kernel_can_be_text_or_a_file_but_not_stand_beside_a_reader_or_writer() -> Result<()> {
    let text = r#"
        #include "komorebi/device/km_movement.hpp"
        void kernel_main() {
            km::Movement movement;
            movement.run([&](const km_command_t& command) {
                km::l1(command.a0)[movement.mover()] = 10 + km::kMover;
                return true;
            });
        }"#;
    let (session, folder) = (emulator().open()?, tempfile::tempdir().unwrap());
    let file = folder.path().join("both.cpp");
    fs::write(&file, text).unwrap();
    let build = |kernels| Program::builder("both").kernels(kernels).cores(0..1).build();
    for kernels in [Kernels::new().movement_source(text), Kernels::new().movement_file(&file)] {
        let out = session.zeros_in([1, 2], Format::U32, Layout::Sharded)?;
        call(&session.load(&build(kernels.clone())?)?, Command::new(0).args([&out]))?;
        assert_eq!(out.read::<u32, _>()?, arr2(&[[10, 11]]));
        assert_says(
            build(kernels.source(Kernel::Writer, text)),
            "program",
            &["both movement.cpp and writer.cpp"],
        );
    }
    let beside = Kernels::folder(repository(FOLDER)).file(Kernel::Reader, &file);
    assert_says(build(beside), "program", &["both movement.cpp and reader.cpp"]);
    for letters in ["", "ab", "AÄ", &"A".repeat(25)] {
        assert_says(letters.parse::<Pattern>(), "setting", &["1 to 24 letters"]);
    }
    Ok(())
}

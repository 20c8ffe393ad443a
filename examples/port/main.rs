//! A port: core 1 reads a tile and sends it to core 0, which returns one word of it.

use std::time::Duration;

use komorebi::{Buffer, Command, Format, Kernel, Program, Session, include_kernels};

const TILES: u32 = 5;

fn main() -> komorebi::Result<()> {
    // Word `position` of each tile, in the order in which it is stored, is 1000 * tile + position.
    let words = (0..TILES).flat_map(|tile| (0..1024).map(move |position| 1000 * tile + position));
    let session = Session::open()?;
    let tiles = session.zeros([TILES as usize, 32, 32], Format::U32)?;
    tiles.write_pages(0, &words.flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;

    let program = Program::builder("port")
        .kernels(include_kernels!("kernels"))
        .buffer(Buffer::tiles(0, 1, Format::U32))
        .buffer(Buffer::tiles(1, 1, Format::U32))
        .accessor(Kernel::Reader, &tiles)
        .build()?;
    let run = session.load(&program)?;

    for (tile, position, expected) in [(2, 24, 2024), (4, 77, 4077)] {
        let command = Command::new("send").cores(0..2).args((&tiles, tile, position));
        let event = run.wait(run.submit(command.exclusive().result())?, Duration::from_secs(10))?;
        assert_eq!(event.result(), Some(expected));
        println!("word {position} of tile {tile} reached core 0 as {expected}");
    }
    run.stop()
}

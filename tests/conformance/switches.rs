//! Programs that share cores.

use komorebi::{
    Command, Format, Layout, Result,
    ndarray::{Array2, array},
};
use test_support::switches;

use crate::target;

#[test]
fn programs_with_clashing_buffers_take_turns_and_each_switch_starts_its_whole_group_afresh()
-> Result<()> {
    let session = target::session();
    let counts = session.zeros_in([4, 2], Format::U32, Layout::Sharded)?;
    let (run, sides) = switches::load(&session, 4, [0..3, 1..4], 2)?;
    switches::alternate(&run, &sides)?;

    let count = |side: usize, cores| -> Result<Array2<u32>> {
        run.call(Command::new("count").program(&sides[side].program).cores(cores).args([&counts]))?;
        counts.read()
    };
    assert_eq!(count(1, 1..3)?, array![[0, 0], [101, 21], [101, 21], [0, 0]]);
    assert_eq!(count(1, 2..4)?, array![[0, 0], [101, 21], [102, 22], [101, 21]]);
    assert_eq!(count(1, 0..1)?, array![[101, 21], [101, 21], [102, 22], [101, 21]]);
    // Cores 0 and 1 run the same program, but were not started together.
    assert_eq!(count(1, 0..2)?, array![[101, 21], [101, 21], [102, 22], [101, 21]]);
    assert_eq!(count(0, 1..3)?, array![[101, 21], [101, 11], [101, 11], [101, 21]]);
    run.stop()
}

//! A model's three sequences, loaded in one run.

use komorebi::{Replay, Scalar, Sequence, ops::Aim};

use super::{
    model::{Model, Setup},
    steps::{Ops, Step, Steps},
};
use crate::Result;

pub struct Loaded {
    pub ops: Ops,
    /// From a token's id and position to the next token.
    pub token: (Replay, Scalar<u32>),
    /// All layers, for the batch at a position.
    pub batch: Replay,
    /// From a row of that batch to the token after it.
    pub after_row: (Replay, Scalar<u32>),
}

impl Loaded {
    pub fn new(setup: &Setup, model: &Model, ops: Ops) -> Result<Self> {
        let steps = Steps { setup, model, ops: &ops };
        let [mut token, mut batch, mut after_row] =
            ["token", "prompt", "end of prompt"].map(|name| {
                let mut sequence = setup.session.record(name);
                if ops.placement.aim == Aim::Wall {
                    sequence.untimed();
                }
                sequence
            });
        let (id, position) = (token.input().into(), token.input().into());
        let next = record_choice(&mut token, steps.token(id, position)?);
        let position = batch.input().into();
        record(&mut batch, steps.batch(position)?);
        let row = after_row.input().into();
        let next_of_row = record_choice(&mut after_row, steps.after_row(row)?);

        let [token, batch, after_row] = Sequence::load_together([&token, &batch, &after_row])?;
        Ok(Self { ops, token: (token, next), batch, after_row: (after_row, next_of_row) })
    }
}

fn record(sequence: &mut Sequence, steps: Vec<Step>) {
    for Step { name, layer, command } in steps {
        let label = layer.map_or(name.into(), |layer| format!("{name} of layer {layer}"));
        sequence.call(command).label(label);
    }
}

/// Records steps whose last is the arg-max, and gives the scalar that gets its result.
fn record_choice(sequence: &mut Sequence, steps: Vec<Step>) -> Scalar<u32> {
    let next = sequence.variable(0_u32);
    record(sequence, steps);
    sequence.result(next);
    next
}

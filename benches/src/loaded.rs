//! An op that is loaded, with its operands on the device.

use komorebi::{
    Command, Elapsed, Element, Load, Result, Run, Tensor,
    ndarray::Array2,
    ops::{Candidate, Plan, Tuner},
};

use crate::{
    Outcome,
    measure::{TIMEOUT, flag, switch},
};

pub struct Loaded {
    run: Run,
    command: Command,
    output: Tensor,
    /// Its name and its cores.
    pub candidate: String,
    /// Of the first call, on the device's clock.
    pub elapsed: Elapsed,
}

impl Loaded {
    pub fn new(plan: &impl Plan, command: Command, output: Tensor) -> Result<Self> {
        let run = plan.session().load(Load::new(plan.program()).deadline(TIMEOUT))?;
        let elapsed = run.wait(run.submit(command.clone())?, TIMEOUT)?.elapsed();
        let candidate = format!("{} on {}", plan.candidate().name, plan.candidate().cores);
        Ok(Self { run, command, output, candidate, elapsed })
    }

    pub fn output<T: Element>(&self) -> Result<Array2<T>> {
        self.output.read()
    }

    pub fn call(&self) {
        let handle = self.run.submit(self.command.clone());
        handle.and_then(|handle| self.run.wait(handle, TIMEOUT)).expect("it has run before");
    }
}

/// Whether a bf16 output equals a peer's output, within rounding.
pub fn agree(ours: &Loaded, theirs: &[f32]) -> Outcome {
    let ours = ours.output::<f32>()?;
    let close = |(ours, theirs): (&f32, &f32)| (ours - theirs).abs() <= theirs.abs() / 128.0 + 1e-2;
    if ours.len() == theirs.len() && ours.iter().zip(theirs).all(close) {
        return Ok(());
    }
    Err(format!("the results of shape {:?} differ", ours.shape()).into())
}

/// The plan as it comes, with `--tune` the tuner's choice for wall time, or with `--candidate
/// NAME@CORES` that one where it is offered.
pub fn chosen<P: Plan>(plan: P) -> Result<P> {
    if let Some(wanted) = flag("--candidate") {
        let named = |way: &Candidate<_>| format!("{}@{}", way.name, way.cores) == wanted;
        let found = plan.candidates().into_iter().find(named);
        return if let Some(way) = found { plan.with(&way) } else { Ok(plan) };
    }
    if !switch("--tune") {
        return Ok(plan);
    }
    Ok(Tuner::new().repeats(3).tune(&plan)?.best.unwrap_or(plan))
}

//! Sequences: ops and handlers that are recorded once, and then replayed by the device alone.

mod items;
mod lower;
mod ops;
mod plans;
mod replay;
mod temporaries;

use std::{
    marker::PhantomData,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use komorebi_device::cpp::signature::Type;

pub use replay::{Inputs, Replay, Replayed};

use crate::{
    Argument, Command, Error, Format, Layout, Number, Program, Result, Scalar, Session, Tensor,
    Value,
    base::abi,
    command::value::{Kind, Variable},
    run::Step,
    values::tensor::{Home, MemoryId},
};
use items::{Call, Item, Source, Until};

/// The most commands in a sequence.
const MAX_STEPS: usize = 65_535;
/// The registers that scalars and loops can take. One more decides the loops' jumps.
const MAX_REGISTERS: u32 = abi::RANDOM_REGISTER - 1;

/// Ops and handlers that are recorded once, and then run on the device with no host in between.
///
/// Each step waits for the earlier ones whose tensors or scalars conflict with its own, and others
/// overlap. A step with positional arguments declares no tensors, so it keeps its place among all.
/// Mistakes are reported by [`load`](Self::load), with the step's number and label.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array2, array}};
///
/// let session = Session::open()?;
/// let double = session.tensor(&(Array2::<f32>::eye(2) * 2.0), Format::Bf16)?;
/// let x = session.tensor(&array![[1.0, 3.0]], Format::Bf16)?;
///
/// let mut powers = session.record("powers");
/// let times = powers.input::<u32>();
/// powers.repeat(times, |step| {
///     let doubled = step.matmul(&x, &double)?;
///     step.copy(&doubled, &x)
/// })?;
/// powers.load()?.run([5])?;
/// assert_eq!(x.read::<f32, _>()?, array![[32.0, 96.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Debug)]
pub struct Sequence {
    session: Session,
    id: u64,
    name: String,
    items: Vec<Item>,
    steps: usize,
    /// The first value of each register, or `None` for an input's.
    registers: Vec<Option<u32>>,
    inputs: Vec<Type>,
    /// Each temporary, and how many items there were when it was made.
    temporaries: Vec<(Tensor, usize)>,
    programs: Vec<Program>,
    deadline: Option<Duration>,
    untimed: bool,
    plans: plans::Plans,
    /// The first mistake that a method noticed.
    problem: Option<String>,
}

/// Names a loop of a [`Sequence`], to ask a [`Replayed`] how it ended.
///
/// [`Sequence::repeat_until`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    sequence: u64,
    /// The register that counts its rounds.
    counter: u32,
}

impl Session {
    /// Starts to record a [`Sequence`]. The name appears in reports.
    pub fn record(&self, name: impl Into<String>) -> Sequence {
        static SEQUENCES: AtomicU64 = AtomicU64::new(0);
        Sequence {
            session: self.clone(),
            id: SEQUENCES.fetch_add(1, Relaxed),
            name: name.into(),
            items: Vec::new(),
            steps: 0,
            registers: Vec::new(),
            inputs: Vec::new(),
            temporaries: Vec::new(),
            programs: Vec::new(),
            deadline: None,
            untimed: false,
            plans: plans::Plans::default(),
            problem: None,
        }
    }
}

impl Sequence {
    /// Loads a program with the sequence, for its handlers. An op's command, and one that names its
    /// [program](Command::program), need no such call.
    pub fn uses(&mut self, program: &Program) -> &mut Self {
        if !self.programs.iter().any(|own| own.stands_for(program)) {
            self.programs.push(program.clone());
        }
        self
    }

    /// How long each step may take, as [`Load::deadline`](crate::Load::deadline). The default is
    /// 1 s, or the [patience](crate::ops::Plan::patience) of the slowest op.
    pub fn deadline(&mut self, deadline: Duration) -> &mut Self {
        self.deadline = Some(deadline);
        self
    }

    /// Gives up the emulator's modelled times for speed, as [`Load::untimed`](crate::Load::untimed).
    /// Sequences that load together are untimed if all of them are.
    pub fn untimed(&mut self) -> &mut Self {
        self.untimed = true;
        self
    }

    /// Records a step: an op's command, or one for a handler of your own.
    pub fn call(&mut self, command: impl Into<Command>) -> &mut Self {
        let mut command = command.into();
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return self.refuse(format!(
                "it has over {MAX_STEPS} steps; put those that repeat in a loop, or split it"
            ));
        }
        let (id, mut reads, mut foreign) = (self.id, 0, None);
        command.for_each_value(&mut |value| match value {
            Kind::Scalar(scalar) if scalar.sequence != id => foreign = Some("scalar"),
            Kind::Scalar(scalar) => reads |= scalar.registers(),
            Kind::Tensor(tensor) if tensor.temporary().is_some_and(|(owner, _)| owner != id) => {
                foreign = Some("temporary");
            }
            _ => {}
        });
        if let Some(thing) = foreign {
            let step = self.steps;
            self.refuse(format!("step {step} is given a {thing} of another sequence; use its own"));
        }
        command.program.clone().inspect(|program| _ = self.uses(program));
        let step = Step { number: self.steps, label: None };
        self.items.push(Item::Call(Call { command, step, reads, result: None }));
        self
    }

    /// Names the latest step, for reports.
    pub fn label(&mut self, label: impl Into<String>) -> &mut Self {
        if let Some(call) = self.latest("label") {
            call.step.label = Some(label.into());
        }
        self
    }

    /// Stores in a scalar the 32 bits that the latest step's leader gives to `result()`. Any but 0 are
    /// true for a `bool`, and an `f64` does not fit.
    pub fn result<T: Number>(&mut self, scalar: Scalar<T>) -> &mut Self {
        if T::TYPE == Type::F64 {
            return self
                .refuse("a result has 32 bits, so it cannot set an f64; use a tensor".into());
        }
        let register = self.own(scalar.0);
        if self.latest("result").is_some_and(|call| call.result.replace(register).is_some()) {
            let step = self.steps;
            self.refuse(format!("step {step} has two results; keep one, and copy it with `set`"));
        }
        self
    }

    /// A scalar whose value is the next input of each [run](Replay::run). Inputs take at most ten
    /// words, of which an `f64` takes two.
    ///
    /// ```
    /// use komorebi::{Format, Session, ndarray::array};
    ///
    /// let session = Session::open()?;
    /// let x = session.tensor(&array![1.0, 2.0], Format::F32)?;
    /// let mut grow = session.record("grow");
    /// let rate = grow.input::<f32>();
    /// grow.axpy(rate, &x, &x)?;
    /// let grow = grow.load()?;
    /// grow.run([0.5])?;
    /// grow.run([1.0])?;
    /// assert_eq!(x.read::<f32, _>()?, array![3.0, 6.0]);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn input<T: Number>(&mut self) -> Scalar<T> {
        self.inputs.push(T::TYPE);
        self.scalar(None)
    }

    /// A scalar that has this value at the start of each run.
    pub fn variable<T: Number>(&mut self, value: T) -> Scalar<T> {
        self.scalar(value.into().bits(T::TYPE).ok())
    }

    /// Adds to a scalar, and wraps.
    pub fn add(&mut self, scalar: Scalar<u32>, amount: impl Argument<u32>) -> &mut Self {
        let (to, amount) = (self.own(scalar.0), self.source(amount.into()));
        self.items.push(Item::Add { to, amount });
        self
    }

    /// Sets a scalar.
    pub fn set(&mut self, scalar: Scalar<u32>, value: impl Argument<u32>) -> &mut Self {
        let (to, value) = (self.own(scalar.0), self.source(value.into()));
        self.items.push(Item::Set { to, value });
        self
    }

    /// Waits for all earlier steps, and sends a scalar to the host; see
    /// [`Run::progress`](crate::Run::progress).
    pub fn report(&mut self, scalar: Scalar<u32>) -> &mut Self {
        let register = self.own(scalar.0);
        self.items.push(Item::Barrier { report: Some(register) });
        self
    }

    /// Makes all later steps wait for all earlier ones. That is for steps which depend on each other
    /// through something that they do not declare, such as a sharded tensor's address.
    pub fn barrier(&mut self) -> &mut Self {
        self.items.push(Item::Barrier { report: None });
        self
    }

    /// Records the steps of `body` as a loop of `count` rounds. A round begins when the one before
    /// has ended. Loops can nest. A scalar that is the count must not change in the loop.
    pub fn repeat(
        &mut self,
        count: impl Argument<u32>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Loop> {
        self.record_loop(count.into(), None, body)
    }

    /// Like [`repeat`](Self::repeat), but the loop also ends after a round that leaves a scalar with a
    /// value. Reaching the count first is no error: [`Replayed::reached_count`] tells of it.
    ///
    /// ```
    /// let mut climb = komorebi::Session::open()?.record("climb");
    /// let height = climb.input::<u32>();
    /// let steps = climb.repeat_until((height, 12), 10, |step| {
    ///     step.add(height, 3);
    ///     Ok(())
    /// })?;
    /// let climb = climb.load()?;
    /// let (hit, missed) = (climb.run([0])?, climb.run([1])?);
    /// assert_eq!((hit.rounds(steps), hit.reached_count(steps)), (4, false));
    /// assert_eq!((missed.value(height), missed.reached_count(steps)), (31, true));
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn repeat_until<T: Number + Eq>(
        &mut self,
        (scalar, value): (Scalar<T>, T),
        count: impl Argument<u32>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Loop> {
        let value = value.into().bits(T::TYPE).unwrap_or_default() as u32;
        let until = Until { register: self.own(scalar.0), value, is_bool: T::TYPE == Type::Bool };
        self.record_loop(count.into(), Some(until), body)
    }

    /// A tiled tensor for the steps of this sequence alone. It has memory only from the step that first
    /// writes it to the last that reads it, and other temporaries use that memory before and after.
    /// One that is made inside a loop does not last from round to round.
    pub fn temporary(&mut self, shape: impl AsRef<[usize]>, format: Format) -> Result<Tensor> {
        self.temporary_in(shape, format, Layout::Tile)
    }

    /// Like [`temporary`](Self::temporary), in any layout but [`Layout::Sharded`].
    pub fn temporary_in(
        &mut self,
        shape: impl AsRef<[usize]>,
        format: Format,
        layout: Layout,
    ) -> Result<Tensor> {
        let id = MemoryId::Temporary { sequence: self.id, index: self.temporaries.len() };
        let tensor =
            Tensor::new(&self.session.chip, shape.as_ref(), format, layout, Home::Temporary(id))?;
        self.temporaries.push((tensor.clone(), self.items.len()));
        Ok(tensor)
    }

    /// A [temporary](Self::temporary) with the shape, format and layout of a tensor.
    pub fn temporary_like(&mut self, like: &Tensor) -> Result<Tensor> {
        let tensor = self.temporary_in(like.shape(), like.format(), like.layout())?;
        Ok(like.packing().into_iter().fold(tensor, Tensor::packed_as))
    }

    fn record_loop(
        &mut self,
        count: Value,
        until: Option<Until>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Loop> {
        let (count, counter) = (self.source(count), self.variable(0_u32).0.register);
        self.items.push(Item::Begin { counter, count });
        let first = self.items.len();
        let recorded = body(self);
        if self.items[first..].iter().any(|it| it.written().map(Source::Register) == Some(count)) {
            self.refuse(
                "a loop changes the scalar that is its count; `set` another scalar to it first, and \
                 count with that"
                    .into(),
            );
        }
        self.items.push(Item::End { until });
        recorded.map(|()| Loop { sequence: self.id, counter })
    }

    fn scalar<T: Number>(&mut self, first: Option<u64>) -> Scalar<T> {
        let (register, words) = (self.registers.len() as u32, T::TYPE.bytes().div_ceil(4));
        if register + words > MAX_REGISTERS {
            self.refuse(format!(
                "its scalars and loops take over {MAX_REGISTERS} words; use a scalar again, or keep \
                 values in a tensor"
            ));
        } else {
            self.registers.extend((0..words).map(|word| Some((first? >> (32 * word)) as u32)));
        }
        let register = register.min(MAX_REGISTERS);
        Scalar(Variable { sequence: self.id, register, kind: T::TYPE }, PhantomData)
    }

    /// The register of a scalar, which must be of this sequence.
    fn own(&mut self, scalar: Variable) -> u32 {
        if scalar.sequence != self.id {
            self.refuse("it is given a scalar of another sequence; use its own".into());
        }
        scalar.register
    }

    fn source(&mut self, value: Value) -> Source {
        match value.0 {
            Kind::Scalar(scalar) => Source::Register(self.own(scalar)),
            _ => Source::Constant(value.bits(Type::U32).unwrap_or_default() as u32),
        }
    }

    /// The latest step, for a method that must follow one.
    fn latest(&mut self, method: &str) -> Option<&mut Call> {
        if let Some(Item::Call(call)) = self.items.last_mut() {
            return Some(call);
        }
        self.problem.get_or_insert(format!("`{method}` follows no step; call it just after one"));
        None
    }

    fn refuse(&mut self, problem: String) -> &mut Self {
        self.problem.get_or_insert(problem);
        self
    }

    fn what(&self) -> String {
        format!("sequence `{}`", self.name)
    }

    fn error(&self, problem: impl Into<String>) -> Error {
        Error::Script { what: self.what(), problem: problem.into() }
    }
}

//! Commands: a handler, a group of cores, and arguments that are positional or typed.

pub(crate) mod block;
mod handlers;
pub(crate) mod value;

use std::{borrow::Cow, ops::Range, time::Duration};

pub use value::{Argument, Number, Scalar, Value};

use crate::{Arg, Error, Handle, Handler, IntoArgs, Program, values::cores::Cores};

/// A request that a group of cores run a handler. It is checked when it is submitted.
///
/// Commands are dispatched in the order of submission, and each core runs its own in that order.
/// One with [typed arguments](Self::arg) waits for the earlier such commands whose tensors conflict
/// with its own. Those with [positional ones](Self::args) overlap freely, unless
/// [`exclusive`](Self::exclusive) or [`after`](Self::after) says otherwise. A command that must
/// wait holds back all later ones.
///
/// ```
/// use komorebi::Command;
///
/// let command = Command::new("scale").cores(0..8).args((48, 0.5)).exclusive();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a command does nothing until it is submitted"]
pub struct Command {
    pub(crate) handler: Handler,
    pub(crate) program: Option<Program>,
    pub(crate) cores: Option<Cores>,
    pub(crate) queued: bool,
    pub(crate) args: Vec<Arg>,
    pub(crate) named: Vec<(Cow<'static, str>, Value)>,
    /// For a struct of `handlers!`, the fields that its C++ struct had when it was built.
    layout: Option<&'static str>,
    /// For an op's command, an upper bound on its run time.
    pub(crate) patience: Option<Duration>,
    pub(crate) exclusive: bool,
    pub(crate) result: bool,
    pub(crate) after: Vec<Handle>,
}

impl Command {
    /// A command for all cores of the handler's program, with no arguments.
    pub fn new(handler: impl Into<Handler>) -> Self {
        Self {
            handler: handler.into(),
            program: None,
            cores: None,
            queued: false,
            args: Vec::new(),
            named: Vec::new(),
            layout: None,
            patience: None,
            exclusive: false,
            result: false,
            after: Vec::new(),
        }
    }

    /// Runs on these cores, counted from the first of its program. The first is the leader.
    pub fn cores<N: TryInto<i64>>(self, cores: Range<N>) -> Self {
        Self { cores: Some(Cores::new(cores)), queued: false, ..self }
    }

    /// Runs on the first `count` neighbouring cores that are free; [`Event::cores`] says which.
    ///
    /// Up to 64 such commands can wait for cores without holding back other commands, and one that fits may
    /// overtake one that does not.
    ///
    /// [`Event::cores`]: crate::Event::cores
    pub fn queued(self, count: usize) -> Self {
        Self { queued: true, ..self.cores(0..count) }
    }

    /// Sets `a0` to `a9`. Those not given are 0.
    pub fn args(self, args: impl IntoArgs) -> Self {
        Self { args: args.into_args(), ..self }
    }

    /// Gives a typed argument by its name in the handler's struct, in place of any earlier value.
    /// The structs of [`handlers!`](crate::handlers) call this, and have the compiler check each
    /// name and type; here they are checked when the command is submitted.
    ///
    /// A command with typed arguments is [exclusive](Self::exclusive), unless it is queued.
    ///
    /// ```
    /// use komorebi::{Command, Format, Session};
    ///
    /// let x = Session::open()?.zeros([64, 64], Format::Bf16)?;
    /// let command = Command::new("scale").arg("values", &x).arg("factor", 0.5);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn arg(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Value>) -> Self {
        self.named.push((name.into(), value.into()));
        self
    }

    /// For `handlers!`: the `Signature` that the Rust struct was made from, as text.
    #[doc(hidden)]
    pub fn built_for(self, layout: &'static str) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Says which program's handler is meant. That is needed only if several programs of the run
    /// have a handler of that name or number. A [`Sequence`](crate::Sequence) loads that program.
    pub fn program(self, program: &Program) -> Self {
        Self { program: Some(program.clone()), ..self }
    }

    /// Gives the command its cores to itself: it waits for earlier commands on any of them, and later ones wait for
    /// it. Ports, reduces and broadcasts need this, and a dynamic handler always has it.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    /// Asks for the value that the writer of the first core gives to `result()`.
    pub fn result(self) -> Self {
        Self { result: true, ..self }
    }

    /// Starts only when an earlier command has ended, on whatever cores. May be called many times.
    pub fn after(mut self, earlier: Handle) -> Self {
        self.after.push(earlier);
        self
    }

    /// Calls `visit` for each typed argument, and for each element of one that is a list.
    pub(crate) fn for_each_value(&mut self, visit: &mut dyn FnMut(&mut value::Kind)) {
        self.named.iter_mut().for_each(|(_, value)| value.for_each(visit));
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error::Command { handler: self.handler.to_string(), problem: problem.into() }
    }
}

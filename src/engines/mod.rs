//! Streams and graphs: many commands, with the arithmetic between them, described once.
//!
//! A [`Stream`] is a sequential program that submits commands. A [`Graph`] is a set of nodes, each
//! of which starts when those before it have ended. Both have sixteen 32-bit registers, and either
//! runs in two ways with the same meaning: fed by the host ([`Run::feed`]), or on the device with
//! no host in the loop ([`Run::upload`] and [`Run::start`]).
//!
//! ```
//! use std::time::Duration;
//! use komorebi::{Command, Program, Session, include_kernels};
//! use komorebi::engines::{Graph, Node, Task};
//!
//! let mut graph = Graph::new("triple");
//! let (value, again) = (graph.input(), graph.register(0));
//! let triple = Task::new(Command::new("multiply").cores(0..1).args((0, 3))).arg(0, value);
//! let triple = graph.add(Node::command(triple).result(value));
//! graph.add(Node::cpu(|code| code.lt(again, value, 100)).after(triple));
//! graph.repeat_while(again, 10);
//!
//! let program = Program::builder("handlers").kernels(include_kernels!("examples/handlers/kernels"));
//! let run = Session::open()?.load(&program.build()?)?;
//! let upload = run.upload(&graph)?;
//! let outcome = run.outcome(run.start(&upload, [2])?, Duration::from_secs(10))?;
//! assert_eq!((outcome.rounds(), outcome.register(value)), (4, 162));
//! # Ok::<(), komorebi::Error>(())
//! ```
//!
//! [`Run::feed`]: crate::Run::feed
//! [`Run::upload`]: crate::Run::upload
//! [`Run::start`]: crate::Run::start

mod bytecode;
mod code;
mod feed;
mod graph;
mod order;
mod outcome;
mod parts;
mod register;
mod script;
mod stream;
mod task;
mod upload;

use bytecode::Bytecode;
pub use code::{Code, Place};
pub use graph::{Graph, Node, NodeId};
pub use outcome::Outcome;
pub(crate) use parts::Part;
pub use register::{Operand, Register};
pub use script::Script;
pub use stream::Stream;
pub use task::Task;
pub use upload::Upload;

pub use crate::base::error::Reason;

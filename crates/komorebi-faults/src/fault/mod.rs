//! Every fault, by subject. Each file is a table of a subject's faults, with their codes and text.

#![allow(missing_docs, reason = "a variant's text says what it and its fields mean")]

mod buffer;
mod compute;
pub mod gpu;
mod noc;
mod processor;
mod race;
mod table;

pub use buffer::BufferFault;
pub use compute::{ComputeFault, ComputeProcessor, PackLayout, RegisterCall};
pub use noc::{L1Owner, L1Use, NocFault, page_size_help};
pub use processor::ProcessorFault;
pub use race::RaceFault;

use crate::{Actor, Code, Message};

macro_rules! subjects {
    ($($subject:ident($faults:ty)),*) => {
        /// A rule that a kernel broke, with the facts for its report.
        #[derive(Debug)]
        pub enum Fault { $($subject($faults),)* }

        $(impl From<$faults> for Fault {
            fn from(fault: $faults) -> Self {
                Self::$subject(fault)
            }
        })*

        impl Fault {
            pub fn code(&self) -> Code {
                match self { $(Self::$subject(fault) => fault.code(),)* }
            }

            /// The text of its report.
            pub fn message(self, actor: Actor) -> Message {
                let message = match self { $(Self::$subject(fault) => fault.message(),)* };
                Message { title: format!("{actor} {}", message.title), ..message }
            }
        }
    };
}

subjects! {
    Buffer(BufferFault), Noc(NocFault), Race(RaceFault), Compute(ComputeFault), Processor(ProcessorFault)
}

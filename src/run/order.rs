//! Finds the earlier commands that a typed command conflicts with.

use std::{collections::VecDeque, sync::Arc};

use crate::values::tensor::{Access, conflict};

/// The most commands that are compared with. A new one simply waits for any before these.
const WINDOW: usize = 256;

/// The commands with declared tensors that may not have ended when the next one is dispatched.
///
/// The dispatcher takes requests in order. So once one request has waited for a command, all later
/// ones have too, and that command can be forgotten.
#[derive(Debug, Default)]
pub(super) struct Order(VecDeque<(u64, Arc<[Access]>)>);

impl Order {
    /// Records the command with this number, and adds those that it must wait for to `after`.
    pub fn add(
        &mut self,
        number: u64,
        accesses: Arc<[Access]>,
        after: &mut Vec<u64>,
        is_open: impl Fn(u64) -> bool,
    ) {
        if accesses.is_empty() {
            return;
        }
        while self.0.front().is_some_and(|&(oldest, _)| !is_open(oldest)) {
            self.0.pop_front();
        }
        if self.0.len() == WINDOW {
            after.extend(self.0.pop_front().map(|(oldest, _)| oldest));
        }
        self.0.retain(|(earlier, theirs)| {
            let waits = conflict(theirs, &accesses);
            after.extend(waits.then_some(*earlier));
            !waits
        });
        self.0.push_back((number, accesses));
    }
}

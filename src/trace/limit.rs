//! What limits a run.

use std::fmt;

use komorebi_device::recording::Shares;
use serde::{Deserialize, Serialize};

/// What takes most of a run's critical path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Limit {
    /// Reading and writing DRAM: its latency, or its bandwidth.
    Dram,
    /// Transfers that queue on links or go between cores, and waiting for what another core sends.
    Noc,
    /// A kernel's own work: operations on tiles, or plain C++.
    Compute,
    /// Getting commands to their cores, and their reports back.
    Dispatch,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dram => "DRAM",
            Self::Noc => "NoC",
            Self::Compute => "compute",
            Self::Dispatch => "dispatch",
        })
    }
}

impl Limit {
    /// The cycles spent on each limit.
    pub(crate) fn split(shares: Shares) -> [(Self, u64); 4] {
        [
            (Self::Dram, shares.dram),
            (Self::Noc, shares.noc.saturating_add(shares.signal)),
            (Self::Compute, shares.work),
            (Self::Dispatch, shares.dispatch),
        ]
    }

    /// The one that took the most, if any time was taken.
    pub(crate) fn of(shares: Shares) -> Option<Self> {
        let taken = Self::split(shares).into_iter().filter(|&(_, cycles)| cycles > 0);
        taken.max_by_key(|&(_, cycles)| cycles).map(|(limit, _)| limit)
    }
}

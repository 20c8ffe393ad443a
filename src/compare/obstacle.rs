//! Why more cores did not give their full speed-up.

use std::fmt;

use komorebi_device::recording::{Change, Shares, Totals};
use serde::{Deserialize, Serialize};

/// A count that loses less of its time, against ideal scaling, has no obstacle.
const MIN_LOSS: f64 = 0.1;
/// A bank that is in use for this share of the handlers' time has little more to give.
const SATURATED: f64 = 0.7;

/// What took most of the time that a count of cores lost, against ideal scaling from the first count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Obstacle {
    /// A command's way to its cores and back, which more cores do not shorten.
    Dispatch,
    /// Some cores have more work than others.
    UnevenWork,
    /// DRAM is near its peak.
    DramBandwidth,
    /// Each core still waits for DRAM's answers, though DRAM has bandwidth to spare.
    DramLatency,
    /// Transfers queue on links, or there are more of them between cores.
    Noc,
    /// Cores wait for each other's signals.
    Signals,
    /// Work that every core does, or only one, however many there are.
    SerialWork,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dispatch => "dispatch",
            Self::UnevenWork => "uneven work",
            Self::DramBandwidth => "DRAM's bandwidth",
            Self::DramLatency => "DRAM's latency",
            Self::Noc => "the NoC",
            Self::Signals => "signals",
            Self::SerialWork => "serial work",
        })
    }
}

impl Obstacle {
    /// Compares each part of a count's critical path with its ideal: the first count's, times `ideal`.
    pub(super) fn of(first: &Totals, count: &Totals, ideal: f64) -> Option<Self> {
        let lost = |part: &dyn Fn(&Totals) -> u64| part(count) as f64 - ideal * part(first) as f64;
        let on_path = |part: fn(Shares) -> u64| lost(&|totals| part(totals.shares));
        let (time, loss) = (count.shares.total() as f64, on_path(Shares::total));
        if first.shares.total() == 0 || loss <= MIN_LOSS * time {
            return None;
        }
        let uneven = lost(&|totals| totals.gains.get(&Change::Even).copied().unwrap_or(0));
        let (dram, noc) = (on_path(|it| it.dram), on_path(|it| it.noc));
        let transfers = match () {
            () if count.bank as f64 >= SATURATED * (time - count.shares.dispatch as f64) => {
                Self::DramBandwidth
            }
            () if noc > dram => Self::Noc,
            () => Self::DramLatency,
        };
        let parts = [
            (on_path(|it| it.dispatch), Self::Dispatch),
            (dram + noc, transfers),
            (on_path(|it| it.signal), Self::Signals),
            (on_path(|it| it.work), Self::SerialWork),
        ];
        // Uneven work shows in the parts too, as whatever the slowest core does.
        let largest = parts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        largest.map(
            |(part, it)| {
                if uneven > part / 2.0 && it != Self::Dispatch { Self::UnevenWork } else { it }
            },
        )
    }
}

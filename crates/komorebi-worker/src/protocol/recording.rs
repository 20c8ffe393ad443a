//! What the worker records of where a launch's time goes. Times are cycles since the launch.

use std::collections::BTreeMap;

use komorebi_faults::recording;
pub use recording::{
    Activity, BATCH, Cause, Change, CoreUse, Cost, FEW_TRANSFERS, RecordOptions, Route,
    SequenceStart, Shares, Spread, Totals, Unit, WallCost,
};

use super::wire::{Wire, wire_parts};

/// The innermost calls of a kernel, each as a [`frame`](super::frame); 0 is none.
pub type Stack = [u32; 8];
pub type SpanKind = recording::SpanKind<Stack>;
pub type Span = recording::Span<Stack>;
pub type LineCost = recording::LineCost<Stack>;
pub type Recording = recording::Recording<Stack>;

impl<T: Wire + Copy + Default, const N: usize> Wire for [T; N] {
    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut items = [T::default(); N];
        for item in &mut items {
            *item = T::take(input)?;
        }
        Some(items)
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        for (key, value) in self {
            key.put(out);
            value.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Vec::take(input).map(Self::from_iter)
    }
}

wire_parts! {
    struct RecordOptions { traced, max_details, max_spans, wall_times }
    struct SequenceStart { sequence, origins }
    struct WallCost { runs, nanoseconds, read, written }
    struct Span { core, kernel, start, end, kind }
    struct Cost { cycles, waits, transfers }
    struct LineCost { core, resident, kernel, cause, site, zone, cost }
    struct Shares { dram, noc, signal, work, dispatch }
    struct CoreUse { units, kernels }
    struct Spread { cores, core, slowest, median, idle }
    struct Totals {
        shares, commands, dram_bytes, repeated_bytes, tensor_bytes, dram_peak, bank, links, cores,
        grid, spread, gains
    }
    struct Recording { totals, lines, path, zones, activities, spans, dropped, cut }
}

wire_parts! {
    enum Unit { Matrix, Sfpu, Unpacker, Packer }
    enum Cause {
        Work, Unit { unit }, Pages { cb }, Room { cb }, Dram { write }, Links { write },
        Noc { write }, Signal
    }
    enum Change {
        Even, MoreCores { cores }, Batch, MorePages { cb }, OtherNoc { write, quarters }, Broadcast, Keep,
        HalfBytes, Faster { cause }, FewerSignals, FreeDram, FreeWait { kernel, cause }
    }
    enum Activity { Step { sequence, node, header }, Command { header }, Switch, Launch, Between }
    enum Route {
        ReadDram { bank }, WriteDram { bank }, ReadCore { core }, WriteCore { core },
        Increment { core }, Multicast { columns, rows }
    }
    enum SpanKind {
        Command { sequence, header, group, ended }, Body { sequence }, Report { sequence },
        Wait { cause, site }, Zone { zone }, Transfer { route, bytes, noc }
    }
}

//! What the worker records of where a launch's time goes. Times are cycles since the launch.

use super::wire::{Wire, wire};

/// The innermost calls of a kernel, as offsets into its image; 0 is none.
pub type Stack = [u32; 8];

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

wire! {
    #[derive(Copy)]
    pub struct RecordOptions {
        pub traced: bool,
        pub max_details: u64,
        pub max_spans: u64,
    }

    #[derive(Copy, Eq, Hash)]
    pub enum Cause {
        Work,
        Pages { cb: u32 },
        Room { cb: u32 },
        Dram { write: bool },
        Noc { write: bool },
        Signal,
    }

    #[derive(Copy)]
    pub enum Route {
        ReadDram { bank: u32 },
        WriteDram { bank: u32 },
        ReadCore { core: u32 },
        WriteCore { core: u32 },
        Increment { core: u32 },
        Multicast { columns: u32, rows: u32 },
    }

    #[derive(Copy)]
    pub enum Event {
        Command { sequence: u32, header: u32, group: u32, ended: bool },
        Body { sequence: u32 },
        Report { sequence: u32 },
        Wait { cause: Cause, stack: Stack },
        Transfer { route: Route, bytes: u32, noc: u8 },
    }

    #[derive(Copy)]
    pub struct Span {
        pub core: u32,
        pub kernel: u8,
        pub start: u64,
        pub end: u64,
        pub event: Event,
    }

    #[derive(Copy, Default)]
    pub struct Cost {
        pub cycles: u64,
        pub waits: u64,
        pub transfers: u64,
    }

    pub struct LineCost {
        pub core: u32,
        pub kernel: u8,
        pub cause: Cause,
        pub stack: Stack,
        pub cost: Cost,
    }

    #[derive(Copy, Default)]
    pub struct Shares {
        pub dram: u64,
        pub noc: u64,
        pub signal: u64,
        pub work: u64,
        pub dispatch: u64,
    }

    #[derive(Default)]
    pub struct Recording {
        pub shares: Shares,
        pub commands: u64,
        pub dram_bytes: u64,
        pub dram_peak: u64,
        pub lines: Vec<LineCost>,
        pub spans: Vec<Span>,
        pub dropped: u64,
        pub cut: Option<u64>,
    }
}

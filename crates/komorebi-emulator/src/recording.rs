//! From the worker's recording to the device's, with source lines for its offsets.

use std::collections::HashMap;

use komorebi_device::{
    Site,
    recording::{Cause, Cost, LineCost, RecordOptions, Recording, Route, Shares, Span, SpanKind},
};
use komorebi_worker::protocol::recording as theirs;

use crate::symbols::{self, Symbols};

pub fn request(
    RecordOptions { traced, max_details, max_spans }: RecordOptions,
) -> theirs::RecordOptions {
    theirs::RecordOptions { traced, max_details, max_spans }
}

fn cause(cause: theirs::Cause) -> Cause {
    match cause {
        theirs::Cause::Work => Cause::Work,
        theirs::Cause::Pages { cb } => Cause::Pages { cb },
        theirs::Cause::Room { cb } => Cause::Room { cb },
        theirs::Cause::Dram { write } => Cause::Dram { write },
        theirs::Cause::Noc { write } => Cause::Noc { write },
        theirs::Cause::Signal => Cause::Signal,
    }
}

fn route(route: theirs::Route) -> Route {
    match route {
        theirs::Route::ReadDram { bank } => Route::ReadDram { bank },
        theirs::Route::WriteDram { bank } => Route::WriteDram { bank },
        theirs::Route::ReadCore { core } => Route::ReadCore { core },
        theirs::Route::WriteCore { core } => Route::WriteCore { core },
        theirs::Route::Increment { core } => Route::Increment { core },
        theirs::Route::Multicast { columns, rows } => Route::Multicast { columns, rows },
    }
}

struct Sites<'a> {
    symbols: Symbols<'a>,
    list: Vec<Site>,
    by_site: HashMap<Site, usize>,
    by_stack: HashMap<(u32, u8, theirs::Stack), Option<usize>>,
}

impl Sites<'_> {
    fn index(&mut self, core: u32, kernel: u8, stack: theirs::Stack) -> Option<usize> {
        *self.by_stack.entry((core, kernel, stack)).or_insert_with(|| {
            let site = self.symbols.site_of(core, kernel, &stack)?;
            // Calls on one line count together.
            let site = Site::new(site.file, site.line, 0, site.text);
            Some(*self.by_site.entry(site).or_insert_with_key(|site| {
                self.list.push(site.clone());
                self.list.len() - 1
            }))
        })
    }

    fn span(&mut self, theirs::Span { core, kernel, start, end, event }: theirs::Span) -> Span {
        let kind = match event {
            theirs::Event::Command { sequence, header, group, ended } => {
                SpanKind::Command { sequence, header, group, ended }
            }
            theirs::Event::Body { sequence } => SpanKind::Body { sequence },
            theirs::Event::Report { sequence } => SpanKind::Report { sequence },
            theirs::Event::Wait { cause: why, stack } => {
                SpanKind::Wait { cause: cause(why), site: self.index(core, kernel, stack) }
            }
            theirs::Event::Transfer { route: to, bytes, noc } => {
                SpanKind::Transfer { route: route(to), bytes, noc }
            }
        };
        Span { core, kernel: symbols::kernel(kernel), start, end: end.max(start), kind }
    }

    fn line(&mut self, line: theirs::LineCost) -> LineCost {
        let theirs::Cost { cycles, waits, transfers } = line.cost;
        LineCost {
            core: line.core,
            kernel: symbols::kernel(line.kernel),
            cause: cause(line.cause),
            site: self.index(line.core, line.kernel, line.stack),
            cost: Cost { cycles, waits, transfers },
        }
    }
}

pub fn resolve(recording: theirs::Recording, symbols: Symbols<'_>) -> Recording {
    let (by_site, by_stack) = Default::default();
    let mut sites = Sites { symbols, list: Vec::new(), by_site, by_stack };
    let theirs::Shares { dram, noc, signal, work, dispatch } = recording.shares;
    Recording {
        shares: Shares { dram, noc, signal, work, dispatch },
        commands: recording.commands,
        dram_bytes: recording.dram_bytes,
        dram_peak: recording.dram_peak,
        spans: recording.spans.into_iter().map(|span| sites.span(span)).collect(),
        lines: recording.lines.into_iter().map(|line| sites.line(line)).collect(),
        sites: sites.list,
        dropped: recording.dropped,
        cut: recording.cut,
    }
}

//! From the worker's recording to the device's, with source lines for its offsets.

use std::collections::HashMap;

use komorebi_device::{
    Kernel, Site,
    recording::{LineCost, Recording, Span, SpanKind},
};
use komorebi_worker::protocol::recording::Stack;

use crate::symbols::Symbols;

struct Sites<'a> {
    symbols: Symbols<'a>,
    list: Vec<Site>,
    by_site: HashMap<Site, usize>,
    by_stack: HashMap<(u32, Kernel, Stack), Option<usize>>,
}

impl Sites<'_> {
    fn index(&mut self, core: u32, kernel: Kernel, stack: Stack) -> Option<usize> {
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

    fn span(&mut self, Span { core, kernel, start, end, kind }: Span<Stack>) -> Span {
        let kind = match kind {
            SpanKind::Command { sequence, header, group, ended } => {
                SpanKind::Command { sequence, header, group, ended }
            }
            SpanKind::Body { sequence } => SpanKind::Body { sequence },
            SpanKind::Report { sequence } => SpanKind::Report { sequence },
            SpanKind::Wait { cause, site } => {
                SpanKind::Wait { cause, site: self.index(core, kernel, site) }
            }
            SpanKind::Transfer { route, bytes, noc } => SpanKind::Transfer { route, bytes, noc },
        };
        Span { core, kernel, start, end: end.max(start), kind }
    }

    fn line(&mut self, LineCost { core, kernel, cause, site, cost }: LineCost<Stack>) -> LineCost {
        LineCost { core, kernel, cause, site: self.index(core, kernel, site), cost }
    }
}

pub fn resolve(recording: Recording<Stack>, symbols: Symbols<'_>) -> (Recording, Vec<Site>) {
    let (by_site, by_stack) = Default::default();
    let mut sites = Sites { symbols, list: Vec::new(), by_site, by_stack };
    let Recording { shares, commands, dram_bytes, dram_peak, lines, spans, dropped, cut } =
        recording;
    let spans = spans.into_iter().map(|span| sites.span(span)).collect();
    let lines = lines.into_iter().map(|line| sites.line(line)).collect();
    (Recording { shares, commands, dram_bytes, dram_peak, lines, spans, dropped, cut }, sites.list)
}

//! From the worker's recording to the device's, with source lines for its offsets.

use std::collections::HashMap;

use komorebi_device::{
    Kernel, Site,
    recording::{LineCost, Recording, Span, SpanKind},
};
use komorebi_worker::protocol::recording::Stack;

use crate::symbols::Symbols;

pub fn resolve(recording: Recording<Stack>, mut symbols: Symbols<'_>) -> (Recording, Vec<Site>) {
    let (mut sites, mut by_site, mut by_stack) = (Vec::new(), HashMap::new(), HashMap::new());
    let mut index = |core: u32, kernel: Kernel, stack: Stack| {
        *by_stack.entry((core, kernel, stack)).or_insert_with(|| {
            let mut site = symbols.site_of(core, kernel, &stack)?;
            // Calls on one line count together.
            site.column = 0;
            Some(*by_site.entry(site).or_insert_with_key(|site| {
                sites.push(site.clone());
                sites.len() - 1
            }))
        })
    };
    let Recording { totals, lines, path, zones, activities, spans, dropped, cut } = recording;
    let spans = Vec::from_iter(spans.into_iter().map(|Span { core, kernel, start, end, kind }| {
        let kind = match kind {
            SpanKind::Command { sequence, header, group, ended } => {
                SpanKind::Command { sequence, header, group, ended }
            }
            SpanKind::Body { sequence } => SpanKind::Body { sequence },
            SpanKind::Report { sequence } => SpanKind::Report { sequence },
            SpanKind::Wait { cause, site } => {
                SpanKind::Wait { cause, site: index(core, kernel, site) }
            }
            SpanKind::Zone { zone } => SpanKind::Zone { zone },
            SpanKind::Transfer { route, bytes, noc } => SpanKind::Transfer { route, bytes, noc },
        };
        Span { core, kernel, start, end: end.max(start), kind }
    }));
    let [lines, path] = [lines, path].map(|lines| {
        let line = |LineCost { core, resident, kernel, cause, site, zone, cost }| LineCost {
            core,
            resident,
            kernel,
            cause,
            site: index(core, kernel, site),
            zone,
            cost,
        };
        lines.into_iter().map(line).collect()
    });
    (Recording { totals, lines, path, zones, activities, spans, dropped, cut }, sites)
}

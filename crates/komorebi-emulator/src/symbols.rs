//! From the worker's offsets to the user's source lines.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use addr2line::Loader;
use komorebi_device::{Cache, Code, Kernel, KernelState, Label, Report, Site, shown};
use komorebi_worker::protocol::{Finding, Mark, State, frame_parts};

use crate::{definition, launch::Images};

/// Whether a file, as reports show it, is a kernel of an op or of the runtime.
pub fn is_our_kernel(file: &str) -> bool {
    ["device-kernels/ops/", "device-kernels/runtime/"].iter().any(|ours| file.starts_with(ours))
}

/// The same for a header of the runtime or of the kernel API.
fn is_our_header(file: &str) -> bool {
    let folders = ["device-kernels/include/", "komorebi-emulator/include/"];
    folders.iter().any(|ours| file.starts_with(ours))
}

pub struct Symbols<'a> {
    cache: &'a Cache,
    images: &'a Images,
    loaders: HashMap<&'a PathBuf, Option<Loader>>,
    /// Most cores wait at the same few places.
    sites: HashMap<(&'a PathBuf, u32), Option<Site>>,
}

impl<'a> Symbols<'a> {
    pub fn new(cache: &'a Cache, images: &'a Images) -> Self {
        Self { cache, images, loaders: HashMap::new(), sites: HashMap::new() }
    }

    pub fn report(&mut self, finding: Finding) -> Report {
        let mut report = Report::new(finding.code, finding.title);
        for Mark { core, kernel, frames, text } in finding.marks {
            let kernel = Kernel::from_number(kernel.into());
            report.labels.push(Label::new(core, kernel, self.site_of(core, kernel, &frames), text));
        }
        if let (Code::RowWidth, Some(call)) = (finding.code, report.labels.first())
            && let Some(site) = call.site.as_ref().filter(|it| it.text.contains("tilize_init("))
            && let Some(width) = definition::of_argument(site, 1)
        {
            let label =
                Label::new(call.core, call.kernel, Some(width), "the width is set here".into());
            report.labels.push(label);
        }
        report.help = Some(finding.help);
        report
    }

    pub fn state(&mut self, state: State) -> KernelState {
        let State { core, kernel, activity, frames, note, help } = state;
        KernelState {
            core,
            kernel,
            activity,
            site: self.site_of(core, kernel, &frames),
            note,
            help,
        }
    }

    /// The innermost place that is the user's, not the runtime's or the kernel API's.
    pub fn site_of(&mut self, core: u32, kernel: Kernel, frames: &[u32]) -> Option<Site> {
        let image = self.images.of(core, kernel).nth(frame_parts(*frames.first()?).0)?;
        let loader =
            self.loaders.entry(image).or_insert_with(|| Loader::new(image).ok()).as_ref()?;
        let offsets = frames.iter().map(|&frame| frame_parts(frame).1);
        offsets.filter(|&offset| offset != 0).find_map(|offset| {
            let find = || own_line(self.cache, loader, offset);
            self.sites.entry((image, offset)).or_insert_with(find).clone()
        })
    }
}

fn own_line(cache: &Cache, loader: &Loader, offset: u32) -> Option<Site> {
    let mut frames = loader.find_frames(offset.into()).ok()?;
    while let Some(frame) = frames.next().ok()? {
        let Some(place) = frame.location else { continue };
        let (Some(file), Some(line @ 1..)) = (place.file, place.line) else { continue };
        let name = shown(cache, file);
        let ours = name != file && is_our_header(&name);
        if ours || file.contains("/include/c++/") {
            continue;
        }
        return Some(Site::read(cache, Path::new(file), line, place.column.unwrap_or(0)));
    }
    None
}

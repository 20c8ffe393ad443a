//! What kernels for an older tt-metal need: its include paths, and `MAIN`.
//!
//! A kernel gets each only after a compile has failed for want of it, and then one warning for all.

/// How an older path starts, and how the current one does.
const MOVED: [(&str, &str); 22] = [
    ("compute_kernel_api.h", "api/compute/compute_kernel_api.h"),
    ("compute_kernel_api/", "api/compute/"),
    ("dataflow_api.h", "api/dataflow/dataflow_api.h"),
    ("dataflow_api_addrgen.h", "api/dataflow/dataflow_api.h"),
    ("debug/assert.h", "api/debug/assert.h"),
    ("debug/dprint", "api/debug/dprint"),
    ("debug/ring_buffer.h", "api/debug/ring_buffer.h"),
    ("debug/waypoint.h", "api/debug/waypoint.h"),
    ("tools/profiler/kernel_profiler.hpp", "api/debug/kernel_profiler.hpp"),
    ("compile_time_args.h", "api/compile_time_args.h"),
    ("accessor/tensor_accessor", "api/tensor/tensor_accessor"),
    ("utils/bfloat16.h", "api/numeric/bfloat16.h"),
    ("circular_buffer.h", "internal/circular_buffer_interface.h"),
    ("mod_div_lib.h", "internal/mod_div_lib.h"),
    ("risc_attribs.h", "internal/risc_attribs.h"),
    ("experimental/circular_buffer.h", "api/dataflow/circular_buffer.h"),
    ("experimental/core_local_mem.h", "api/core_local_mem.h"),
    ("experimental/dataflow_buffer.h", "api/dataflow/dataflow_buffer.h"),
    ("experimental/endpoints.h", "api/dataflow/endpoints.h"),
    ("experimental/noc.h", "api/dataflow/noc.h"),
    ("experimental/noc_semaphore.h", "api/dataflow/noc_semaphore.h"),
    ("experimental/tensor.h", "api/tensor/noc_traits.h"),
];

/// Makes `namespace NAMESPACE { void MAIN { ... } }` the kernel's entry.
const MAIN: &str = "#define NAMESPACE km_older
#define MAIN compute_main()
namespace NAMESPACE { void MAIN; }
void kernel_main() { NAMESPACE::MAIN; }
";

/// An older spelling at which a compile stopped.
#[derive(Debug)]
pub struct Older {
    /// `FILE:LINE:COLUMN`.
    place: String,
    /// The older path of a header and its current one. `None` is for `MAIN`.
    paths: Option<(String, String)>,
}

impl Older {
    /// The one that a compiler's log shows, if any.
    pub fn find(log: &str) -> Option<Self> {
        // Lines of the source are quoted with an indent.
        log.lines().filter(|line| !line.starts_with(' ')).find_map(|line| {
            if let Some(place) =
                line.strip_suffix(": error: variable or field 'MAIN' declared void")
            {
                return Some(Self { place: place.into(), paths: None });
            }
            let missing = line.strip_suffix(": No such file or directory")?;
            let (place, path) = missing.split_once(": fatal error: ")?;
            let (start, current) = MOVED.iter().find(|(start, _)| path.starts_with(start))?;
            let paths = Some((path.into(), path.replacen(start, current, 1)));
            (!path.contains("..")).then(|| Self { place: place.into(), paths })
        })
    }

    /// Whether its header comes before the kernel's source. If not, the kernel includes it.
    pub fn comes_first(&self) -> bool {
        self.paths.is_none()
    }

    /// The name and the text of the header that supplies it.
    pub fn header(&self) -> (&str, String) {
        match &self.paths {
            Some((older, current)) => (older, format!("#include \"{current}\"\n")),
            None => ("main.h", MAIN.into()),
        }
    }

    fn advice(&self) -> String {
        match &self.paths {
            Some((older, current)) => format!("\"{current}\" for \"{older}\""),
            None => "`void kernel_main()`, in no namespace, for `void MAIN`".into(),
        }
    }
}

/// A line in the compiler's form, at the first of them.
pub fn warning(all: &[Older]) -> Option<String> {
    Some(format!(
        "{}: warning: this kernel is for an older tt-metal, and only the emulator takes it; write {}\n",
        all.first()?.place,
        Vec::from_iter(all.iter().map(Older::advice)).join(", ")
    ))
}

//! Handing a launch to gdb.
//!
//! The worker loads kernels by itself, so gdb knows nothing of them. A script attaches to the worker
//! and says where one core's copies lie; a breakpoint then stops that core alone.

use std::{fmt::Write, fs, path::Path, thread, time::Duration};

use komorebi_device::{DeviceError, Stopwatch};

const ATTACH_TIMEOUT: Duration = Duration::from_secs(600);

fn traced(worker: u32) -> Result<bool, DeviceError> {
    let status = fs::read_to_string(format!("/proc/{worker}/status"));
    let status = status.map_err(DeviceError::io("see whether gdb has attached"))?;
    Ok(status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|id| id.trim() != "0"))
}

/// Writes the script into `folder`, tells the user of it, and waits until gdb has attached.
/// `kernels` are images with their addresses.
pub fn await_gdb(folder: &Path, worker: u32, kernels: &[(&Path, u64)]) -> Result<(), DeviceError> {
    let mut script = format!("attach {worker}\nset confirm off\n");
    for (image, address) in kernels {
        let image = image.to_string_lossy();
        if image.contains(['\n', '\r']) {
            let what = "under gdb with a line break in the path of the kernel cache".into();
            return Err(DeviceError::Unsupported { what });
        }
        let image = image.replace('\\', "\\\\").replace('"', "\\\"");
        let _ = writeln!(script, "add-symbol-file \"{image}\" -o {address:#x}");
    }
    let path = folder.join(format!("worker-{worker}.gdb"));
    fs::write(&path, script).map_err(DeviceError::io("write the script for gdb"))?;
    let quoted = path.to_string_lossy().replace('\'', "'\\''");
    // Not `eprintln!`, which a test harness would hold back until the test has ended.
    let request =
        format!("the kernels wait for gdb; in another terminal, run: gdb -x '{quoted}'\n");
    let _ = std::io::Write::write_all(&mut std::io::stderr(), request.as_bytes());

    let start = Stopwatch::start();
    let attached = loop {
        match traced(worker) {
            Ok(false) if start.elapsed() < ATTACH_TIMEOUT => {
                thread::sleep(Duration::from_millis(20))
            }
            other => break other,
        }
    };
    let _ = fs::remove_file(&path);
    attached?.then_some(()).ok_or_else(|| DeviceError::Lost {
        reason: format!(
            "gdb did not attach within {ATTACH_TIMEOUT:?}; unset KOMOREBI_GDB to run without"
        ),
    })
}

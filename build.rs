//! Embeds the device runtime and the ops' kernels.

fn main() -> std::io::Result<()> {
    komorebi_device::embed::folder("device-kernels/include", "include.rs")?;
    komorebi_device::embed::folder("device-kernels/ops", "ops.rs")?;
    komorebi_device::embed::folder("device-kernels/runtime", "runtime.rs")
}

//! Embeds the device runtime.

fn main() -> std::io::Result<()> {
    komorebi_device::embed::folder("device-kernels/include", "include.rs")?;
    komorebi_device::embed::folder("device-kernels/runtime", "runtime.rs")
}

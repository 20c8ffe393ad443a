//! Embeds the device runtime and the ops' kernels, and says where tt-metal's library is.

fn main() -> std::io::Result<()> {
    if let Ok(folder) = std::env::var("DEP_KOMOREBI_METAL_LIB_DIR") {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
    }
    komorebi_device::embed::folder("device-kernels/include", "include.rs")?;
    komorebi_device::embed::folder("device-kernels/ops", "ops.rs")?;
    komorebi_device::embed::folder("device-kernels/runtime", "runtime.rs")
}

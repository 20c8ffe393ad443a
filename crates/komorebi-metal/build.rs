//! Embeds the kernel headers, and passes on where tt-metal's library is.

fn main() -> std::io::Result<()> {
    if let Ok(folder) = std::env::var("DEP_TT_METAL_LIB_DIR") {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
        println!("cargo:lib_dir={folder}");
    }
    komorebi_device::embed::folder("include", "headers.rs")
}

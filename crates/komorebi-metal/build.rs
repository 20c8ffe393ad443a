//! Embeds the kernel headers.

fn main() -> std::io::Result<()> {
    komorebi_device::embed::folder("include", "headers.rs")
}

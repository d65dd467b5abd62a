//! The `remito` binary.

/// The system's allocator took a sixth of the processor time under load.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    remito::run_command_line()
}

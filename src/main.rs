//! The `remito` binary.

/// Under load, the system's allocator needs about a sixth of the processor time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    remito::run_command_line()
}

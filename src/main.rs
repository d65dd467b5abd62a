//! The `remito` binary.

/// Under load, the system's allocator needs about a sixth of the processor time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // In milliseconds. With the default of a second, freed pages add 10 MB to the peak of a busy service.
    #[cfg(feature = "mimalloc")]
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 2);
    remito::run_command_line()
}

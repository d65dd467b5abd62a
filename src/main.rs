//! The `remito` binary.

fn main() -> std::process::ExitCode {
    remito::run_command_line()
}

//! Records which CPython the crate is built for, so that it can be found again at run time.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    pyo3_build_config::use_pyo3_cfgs();
    pyo3_build_config::add_libpython_rpath_link_args();

    let python = pyo3_build_config::get();
    if let Some(executable) = python.executable() {
        println!("cargo::rustc-env=BACKEDGE_BUILT_FOR={executable}");
    }
    // Cargo passes no link arguments on to dependents, so a host has to set its own rpath.
    if let Some(directory) = python.lib_dir() {
        println!("cargo::metadata=libpython_dir={directory}");
    }
}

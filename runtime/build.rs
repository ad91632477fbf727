//! Takes CPython's layouts from the headers of the interpreter being built for.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=layout.c");
    pyo3_build_config::use_pyo3_cfgs();
    let include = pyo3_build_config::get()
        .run_python_script("import sysconfig; print(sysconfig.get_path('include'))")
        .expect("backedge needs a CPython executable to find its headers");
    let include = PathBuf::from(include.trim());
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let printer = out.join("layout");
    let compiled = cc::Build::new()
        .includes([&include, &include.join("internal"), &include.join("internal/mimalloc")])
        .warnings(false)
        .get_compiler()
        .to_command()
        .args(["layout.c", "-o"])
        .arg(&printer)
        .status()
        .expect("backedge needs a C compiler");
    assert!(compiled.success(), "{} does not hold the headers of CPython 3.14 or 3.15", include.display());
    let printed = Command::new(printer).output().expect("the layout printer runs");
    std::fs::write(out.join("layout.rs"), printed.stdout).expect("OUT_DIR is writable");
}

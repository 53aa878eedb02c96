fn main() {
    println!("cargo:rerun-if-changed=src/libr/sys.rs");
    #[cfg(windows)]
    link_for_windows();
}

#[cfg(windows)]
fn link_for_windows() {
    use std::env::var;
    use std::path::PathBuf;

    // R takes its encoding from the program's manifest, and expects a far deeper stack than the default.
    let manifest = PathBuf::from(var("CARGO_MANIFEST_DIR").unwrap()).join("arf-r.manifest");
    for argument in ["/MANIFEST:EMBED", &format!("/MANIFESTINPUT:{}", manifest.display()), "/STACK:67108864"] {
        println!("cargo:rustc-link-arg-bins={argument}");
    }

    // libR-sys asks for an R.lib, which R doesn't ship. One that names every word of `sys.rs` names all that is used.
    let source = std::fs::read_to_string("src/libr/sys.rs").unwrap();
    let words = source.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let mut names: Vec<_> = words.filter(|word| word.starts_with("R_") || word.starts_with("Rf_")).collect();
    names.extend([
        "CADDR",
        "CADR",
        "REAL",
        "GEcreateSnapshot",
        "GEcurrentDevice",
        "PRVALUE",
        "STRING_ELT",
        "TYPEOF",
        "VECTOR_ELT",
    ]);
    names.sort_unstable();
    names.dedup();

    let folder = PathBuf::from(var("OUT_DIR").unwrap());
    std::fs::write(folder.join("R.def"), format!("LIBRARY R.dll\nEXPORTS\n{}\n", names.join("\n"))).unwrap();
    let mut librarian = cc::windows_registry::find(&var("TARGET").unwrap(), "lib.exe").expect("MSVC is installed");
    let status = librarian.current_dir(&folder).args(["/def:R.def", "/out:R.lib", "/machine:x64"]).status().unwrap();
    assert!(status.success(), "lib.exe failed");
    println!("cargo:rustc-link-search={}", folder.display());
}

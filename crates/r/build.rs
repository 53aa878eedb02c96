use std::env::var;
use std::fs;
use std::path::PathBuf;

fn main() {
    println!("cargo:rerun-if-changed=src/libr/sys.rs");
    println!("cargo:rerun-if-changed=R");
    join_r_code();
    // `src/copy/interposed.rs` stands in for these functions, also for the libraries that R loads.
    if var("CARGO_CFG_TARGET_OS").unwrap() == "linux" {
        for name in ["socket", "socketpair", "syscall"] {
            println!("cargo:rustc-link-arg-bins=-Wl,--export-dynamic-symbol={name}");
        }
    }
    #[cfg(windows)]
    link_for_windows();
}

/// The worker loads its R code as one text. The files are in alphabetical order, so a file's top-level code can use only
/// its own definitions. An editor may have saved a file with CRLF, which R's parser refuses.
fn join_r_code() {
    let mut paths: Vec<_> = fs::read_dir("R").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "R"));
    paths.sort();
    let code: Vec<_> = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    fs::write(PathBuf::from(var("OUT_DIR").unwrap()).join("helpers.R"), code.join("\n").replace("\r\n", "\n")).unwrap();
}

#[cfg(windows)]
fn link_for_windows() {
    // R takes its encoding from the program's manifest, and expects a far deeper stack than the default.
    let manifest = PathBuf::from(var("CARGO_MANIFEST_DIR").unwrap()).join("arf-r.manifest");
    for argument in ["/MANIFEST:EMBED", &format!("/MANIFESTINPUT:{}", manifest.display()), "/STACK:67108864"] {
        println!("cargo:rustc-link-arg-bins={argument}");
    }

    // libR-sys links against R.lib, which R doesn't ship. This makes one from the `R_` and `Rf_` names in `sys.rs`, and
    // the others that are listed here.
    let source = fs::read_to_string("src/libr/sys.rs").unwrap();
    let words = source.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let mut names: Vec<_> = words.filter(|word| word.starts_with("R_") || word.starts_with("Rf_")).collect();
    names.extend([
        "ALTREP",
        "ATTRIB",
        "CAR",
        "CDR",
        "DATAPTR_OR_NULL",
        "LEVELS",
        "SETLEVELS",
        "SET_STRING_ELT",
        "SET_VECTOR_ELT",
        "TAG",
        "INTEGER",
        "RAW",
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
    fs::write(folder.join("R.def"), format!("LIBRARY R.dll\nEXPORTS\n{}\n", names.join("\n"))).unwrap();
    let mut librarian = cc::windows_registry::find(&var("TARGET").unwrap(), "lib.exe").expect("MSVC is installed");
    let status = librarian.current_dir(&folder).args(["/def:R.def", "/out:R.lib", "/machine:x64"]).status().unwrap();
    assert!(status.success(), "lib.exe failed");
    println!("cargo:rustc-link-search={}", folder.display());
}

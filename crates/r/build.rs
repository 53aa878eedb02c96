use std::env::var;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-changed=src/libr/sys.rs");
    println!("cargo:rerun-if-changed=R");
    join_r_code();
    // In a build script, `cfg` describes the machine that builds, which may not be the one that runs the worker.
    match var("CARGO_CFG_TARGET_OS").unwrap().as_str() {
        "linux" => link_for_linux(),
        "windows" => link_for_windows(),
        _ => {}
    }
}

/// `src/copy/interposed.rs` stands in for these functions, also for the libraries that R loads.
fn link_for_linux() {
    // Zig refuses the flag below, and by itself exports each function that the C library also has.
    if var("RUSTC_LINKER").is_ok_and(|linker| linker.contains("zigcc")) {
        return;
    }
    for name in ["connect", "socketpair", "syscall"] {
        println!("cargo:rustc-link-arg-bins=-Wl,--export-dynamic-symbol={name}");
    }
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

fn link_for_windows() {
    let folder = PathBuf::from(var("OUT_DIR").unwrap());
    // R takes its encoding from the program's manifest, and expects a far deeper stack than the default.
    let resource = folder.join("manifest.res");
    fs::write(&resource, as_resource_file(include_bytes!("arf-r.manifest"))).unwrap();
    println!("cargo:rustc-link-arg-bins={}", resource.display());
    println!("cargo:rustc-link-arg-bins=/STACK:67108864");

    // libR-sys links against R.lib, which R doesn't ship. This makes one with the names that `sys.rs` takes from libR-sys.
    // The names of types among them do no harm, since a program imports only what it calls.
    let source = fs::read_to_string("src/libr/sys.rs").unwrap();
    let (names, _) = source.split_once("pub use libR_sys::{").unwrap().1.split_once('}').unwrap();
    fs::write(folder.join("R.def"), format!("LIBRARY R.dll\nEXPORTS\n{}\n", names.replace(',', "\n"))).unwrap();
    let mut linker = match var("RUSTC_LINKER") {
        Ok(chosen) => Command::new(chosen),
        Err(_) => cc::windows_registry::find(&var("TARGET").unwrap(), "link.exe").expect("MSVC is installed"),
    };
    let status = linker.current_dir(&folder).args(["/lib", "/def:R.def", "/out:R.lib", "/machine:x64"]).status();
    assert!(status.unwrap().success(), "R.lib could not be made");
    println!("cargo:rustc-link-search={}", folder.display());
}

/// Every Windows linker takes a resource file, while only Microsoft's can embed a manifest that is given as XML. The file has
/// an empty entry first, and each entry's header has its size, its type and its id.
fn as_resource_file(manifest: &[u8]) -> Vec<u8> {
    const RT_MANIFEST: u32 = 24;
    let header = |size: u32, kind: u32, id: u32| [size, 32, 0xffff | (kind << 16), 0xffff | (id << 16), 0, 0, 0, 0];
    let headers = [header(0, 0, 0), header(manifest.len() as u32, RT_MANIFEST, 1)];
    let mut file: Vec<_> = headers.into_iter().flatten().flat_map(u32::to_le_bytes).collect();
    file.extend(manifest);
    file.resize(file.len().next_multiple_of(4), 0);
    file
}

//! Building the C++ adapter for the user's LLVM, and caching it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::run_command;
use super::toolchain::{LLVM_VERSION, Toolchain, format_install_help, query_tool};
use crate::diagnostic::Diagnostic;

macro_rules! embed_sources {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../plugin/", $name)))),*] };
}

const SOURCES: &[(&str, &str)] = embed_sources![
    "Channel.h",
    "Channel.cpp",
    "Edits.h",
    "Edits.cpp",
    "Plugin.cpp",
    "Pressure.h",
    "Session.h",
    "Session.cpp",
    "Snapshot.h",
    "Snapshot.cpp",
    "TargetNames.h"
];

const COMPILER_FLAGS: &[&str] = &["-shared", "-fPIC", "-O2", "-fvisibility=hidden", "-s"];

fn format_hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Identifies the adapter's source, and with it the protocol.
pub fn get_adapter_id() -> String {
    format_hash((SOURCES, COMPILER_FLAGS))
}

/// Returns the path of a plugin that starts `engine_command`, building the adapter if it is not cached.
///
/// The plugin is the adapter with the command appended, so one file carries the options into any program that
/// loads it, and a compiler cache that hashes the file sees them.
pub fn install_plugin(toolchain: &Toolchain, engine_command: &[OsString]) -> Result<PathBuf, Diagnostic> {
    let adapter = build_adapter(toolchain)?;
    let mut trailer: Vec<u8> = engine_command
        .iter()
        .flat_map(|argument| argument.as_encoded_bytes().iter().chain(&[0]))
        .copied()
        .collect();
    trailer.extend((trailer.len() as u64).to_ne_bytes());
    let plugin = adapter.with_file_name(format!("rewrite-{}.so", format_hash(&trailer)));
    if !plugin.exists() {
        let written =
            fs::read(&adapter).and_then(|library| publish_file(&plugin, &[library, trailer].concat()));
        written.map_err(|error| describe_cache_error(&plugin, &error))?;
    }
    Ok(plugin)
}

/// Returns the path of the adapter for `toolchain`. Of concurrent callers, one builds it and the others wait.
pub(super) fn build_adapter(toolchain: &Toolchain) -> Result<PathBuf, Diagnostic> {
    let directory = get_cache_directory(toolchain)?;
    let adapter = directory.join("adapter.so");
    if adapter.exists() {
        return Ok(adapter);
    }
    let command = create_build_command(toolchain)?;
    let describe_error = |error| describe_cache_error(&directory, &error);
    fs::create_dir_all(&directory).map_err(describe_error)?;
    let lock = File::create(directory.join("lock")).map_err(describe_error)?;
    lock.lock().map_err(describe_error)?;
    if !adapter.exists() {
        publish_file(&adapter, &compile_sources(command, &directory)?).map_err(describe_error)?;
    }
    Ok(adapter)
}

/// Keyed by llc's file rather than its version, so that a cache hit runs no program.
fn get_cache_directory(toolchain: &Toolchain) -> Result<PathBuf, Diagnostic> {
    let configured = std::env::var_os("REWRITE_CACHE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
    let root = configured.or_else(|| Some(dirs::cache_dir()?.join("rewrite")));
    let root =
        root.ok_or_else(|| Diagnostic::error("there is no cache directory").help("set REWRITE_CACHE_DIR"))?;
    let identify_llc = || {
        let metadata = fs::metadata(&toolchain.llc)?;
        io::Result::Ok((toolchain.llc.canonicalize()?, metadata.len(), metadata.modified()?))
    };
    let llc_identity = identify_llc()
        .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", toolchain.llc.display())))?;
    let directory = root.join("plugin").join(format_hash((get_adapter_id(), llc_identity)));
    std::path::absolute(&directory).map_err(|error| describe_cache_error(&directory, &error))
}

fn describe_cache_error(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write the plugin to {}: {error}", path.display()))
        .help("set REWRITE_CACHE_DIR to a writable directory")
}

/// The C++ compiler with LLVM's flags, once everything that the build needs is known to be installed.
fn create_build_command(toolchain: &Toolchain) -> Result<Command, Diagnostic> {
    let version = toolchain.check_version()?;
    let llvm_config = toolchain.find_tool("llvm-config")?;
    let header_version = query_tool(&llvm_config, "--version")?;
    if header_version != version {
        let message =
            format!("{} is from LLVM {header_version}, but llc from {version}", llvm_config.display());
        return Err(Diagnostic::error(message).help(format_install_help()));
    }
    let include_directory = query_tool(&llvm_config, "--includedir")?;
    if !Path::new(&include_directory).join("llvm/CodeGen/MachineFunction.h").exists() {
        let message = format!("the plugin needs LLVM's headers, which are not in {include_directory}");
        return Err(Diagnostic::error(message).help(format_install_help()));
    }
    let mut command = find_cxx_compiler()?;
    // llvm-config does not quote its output, so the directory, which may have spaces, is passed separately.
    let llvm_flags = query_tool(&llvm_config, "--cxxflags")?.replace(&format!("-I{include_directory}"), "");
    command.arg("-isystem").arg(include_directory).args(llvm_flags.split_whitespace()).args(COMPILER_FLAGS);
    Ok(command)
}

fn find_cxx_compiler() -> Result<Command, Diagnostic> {
    let words = std::env::var("CXX").ok().and_then(|value| shlex::split(&value)).unwrap_or_default();
    let defaults = ["c++", "g++", &format!("clang++-{LLVM_VERSION}"), "clang++"].map(String::from);
    let (candidates, arguments) = words.split_at_checked(1).unwrap_or((&defaults, &[]));
    let program = candidates.iter().find_map(|name| which::which(name).ok()).ok_or_else(|| {
        Diagnostic::error(format!(
            "the plugin needs a C++ compiler, and none was found as {}",
            candidates.join(", ")
        ))
        .help("install one (`apt install g++`), or name it with `CXX`")
    })?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// Compiles the sources as one translation unit, since LLVM's headers take most of the time.
fn compile_sources(mut command: Command, directory: &Path) -> Result<Vec<u8>, Diagnostic> {
    let describe_error = |error| describe_cache_error(directory, &error);
    let build_directory = tempfile::tempdir_in(directory).map_err(describe_error)?;
    let mut unit = String::new();
    for (name, text) in SOURCES {
        fs::write(build_directory.path().join(name), text).map_err(describe_error)?;
        unit += &format!("#include \"{name}\"\n");
    }
    let [unit_path, library_path] = ["unit.cpp", "adapter.so"].map(|name| build_directory.path().join(name));
    fs::write(&unit_path, unit).map_err(describe_error)?;
    command.arg(unit_path).arg("-o").arg(&library_path);
    run_command(command, b"").map_err(|error| {
        Diagnostic::error(format!("cannot build the plugin: {}", error.message)).help(
            "it needs a C++17 compiler with its standard library (`apt install g++`); `CXX` names another",
        )
    })?;
    fs::read(library_path).map_err(describe_error)
}

/// Writes `path` by a rename, so that no concurrent reader sees a part of it.
fn publish_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let directory = path.parent().expect("a cached file has a directory");
    let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

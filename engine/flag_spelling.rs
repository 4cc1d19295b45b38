//! llc's way of writing flags, turned into clap's.

use std::ffi::OsString;

use clap::Command;

/// Gives a second dash to each `-flag` that is a long flag of the chosen command.
///
/// If that command has an `--llc-arg`, each other `-flag` becomes one.
pub fn convert_llc_flags(cli: &Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let command = arguments.get(1).and_then(|name| cli.find_subcommand(name)).unwrap_or(cli);
    let flags = || command.get_arguments().chain(cli.get_arguments().filter(|flag| flag.is_global_set()));
    let find = |name: &str| flags().find(|flag| flag.get_long() == Some(name));
    let passes_flags_on = find("llc-arg").is_some();
    let mut is_value = false;
    for argument in arguments.iter_mut().skip(1).take_while(|argument| *argument != "--") {
        let Some(text) = argument.to_str().filter(|_| !std::mem::take(&mut is_value)) else { continue };
        let bare = text.trim_start_matches('-');
        if bare.len() == text.len() || bare.is_empty() {
            continue;
        }
        let (name, value) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
        let is_short = |letter: char| {
            name.strip_prefix(letter).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
        };
        if find(name).is_some() || matches!(name, "help" | "version") {
            is_value = value.is_none() && find(name).is_some_and(|flag| flag.is_allow_hyphen_values_set());
            *argument = format!("--{bare}").into();
        } else if passes_flags_on && !flags().filter_map(clap::Arg::get_short).chain(['h']).any(is_short) {
            *argument = format!("--llc-arg={text}").into();
        } else if name.len() > 2
            && !flags().filter_map(clap::Arg::get_short).any(|short| name.starts_with(short))
        {
            // So that clap's error names the whole flag rather than its first letter.
            *argument = format!("--{bare}").into();
        }
    }
    arguments
}

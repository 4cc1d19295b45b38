//! The spellings of a target: triples, and target ids such as `gfx942:xnack-`.

use super::TargetError;

/// The features that a target id may set.
const TARGET_ID_FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// Splits a target id into its cpu and its features in `-mattr` syntax: `gfx942:xnack-` has `-xnack`.
pub fn split_target_id(target_id: &str) -> Result<(&str, Vec<String>), TargetError> {
    let Some((cpu, settings)) = target_id.split_once(':') else { return Ok((target_id, Vec::new())) };
    let to_feature = |setting: &str| match setting.strip_suffix(['+', '-']) {
        Some(name) if TARGET_ID_FEATURES.contains(&name) => Ok(format!("{}{name}", &setting[name.len()..])),
        _ => Err(TargetError::TargetId(setting.to_owned())),
    };
    Ok((cpu, settings.split(':').map(to_feature).collect::<Result<_, _>>()?))
}

/// The cpu that the triple's subarchitecture implies, if it has one.
///
/// From LLVM 24 on, the architecture is `amdgpu`, followed by a cpu (`9.42`) or a family (`9.4`, `11`).
pub fn get_triple_cpu(triple: &str) -> Result<Option<String>, TargetError> {
    let architecture = triple.split('-').next().unwrap_or_default();
    if matches!(architecture, "" | "amdgcn" | "amdgpu") {
        return Ok(None);
    }
    let version = architecture.strip_prefix("amdgpu").filter(|rest| rest.starts_with(char::is_numeric));
    let version = version.ok_or_else(|| TargetError::Triple(triple.to_owned()))?;
    Ok(Some(match version.split_once('.').unwrap_or((version, "")) {
        // These families have no generic cpu of their own.
        ("6", "") => "gfx600".to_owned(),
        ("7", "") => "gfx700".to_owned(),
        ("8", "") => "gfx801".to_owned(),
        ("10", "") => "gfx10-1-generic".to_owned(),
        (major, "") => format!("gfx{major}-generic"),
        (major, minor) if minor.len() == 1 => format!("gfx{major}-{minor}-generic"),
        (major, minor) => format!("gfx{major}{minor}"),
    }))
}

#[cfg(test)]
mod tests {
    use crate::target::{Feature, Subtarget, TargetError};

    #[test]
    fn the_triple_names_the_cpu_unless_a_cpu_is_given() {
        for (triple, cpu, expected) in [
            ("amdgpu9.42-amd-amdhsa", "", "gfx942"),
            ("amdgpu9.0a--", "", "gfx90a"),
            ("amdgpu10.30", "", "gfx1030"),
            ("amdgpu10.3-amd-amdpal", "", "gfx10-3-generic"),
            ("amdgpu11-amd-amdhsa", "", "gfx11-generic"),
            ("amdgpu8-amd-amdhsa", "", "gfx801"),
            ("amdgpu9.4-amd-amdhsa", "gfx950", "gfx950"),
            ("amdgpu-amd-amdhsa", "", "generic-hsa"),
        ] {
            assert_eq!(Subtarget::new(triple, cpu, "").map(|subtarget| subtarget.cpu()), Ok(expected));
        }
        assert!(matches!(Subtarget::new("amdgpu99.00", "", ""), Err(TargetError::Cpu { .. })));
        assert!(matches!(Subtarget::new("amdgpux", "", ""), Err(TargetError::Triple(_))));
    }

    #[test]
    fn a_target_id_sets_features() {
        let subtarget = Subtarget::new("amdgcn", "gfx942:sramecc+:xnack-", "").unwrap();
        assert_eq!(Ok(&subtarget), Subtarget::new("amdgcn", "gfx942", "+sramecc,-xnack").as_ref());
        assert!(!subtarget.has(Feature::XNACK));
        assert_eq!(Subtarget::new("amdgcn", "gfx942:xnack", ""), Err(TargetError::TargetId("xnack".into())));
    }

    #[test]
    fn aliases_name_the_same_cpu() {
        let is_cpu = |cpu, name| Subtarget::new("amdgcn", cpu, "").unwrap().is_cpu(name);
        assert!(is_cpu("fiji", "gfx803") && is_cpu("gfx803", "fiji") && is_cpu("fiji", "polaris10"));
        assert!(
            !is_cpu("fiji", "gfx802") && !is_cpu("generic", "gfx600") && !is_cpu("gfx9-generic", "gfx900")
        );
    }
}

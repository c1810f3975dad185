//! What other tools have left in the way: preloads, hooks, and implicit Vulkan layers.

use super::check::{Check, Health};
use super::files::{files_in, library, xdg_folders};
use crate::procfs;
use serde_json::Value;
use std::path::Path;
use trace_vocabulary::{Api, Setting};

const NAME: &str = "other tools";

const VARIABLES: [(&str, &str); 4] = [
    ("LD_PRELOAD", "it is loaded ahead of the agent, and its time counts as the program's"),
    ("LD_AUDIT", "it may redirect the calls that the agent hooks"),
    ("VK_LOADER_LAYERS_DISABLE", "if that covers trace's layer, there are no Vulkan events"),
    ("TRACE_NO_VULKAN", "there are no Vulkan events"),
];

/// What is wrong with an implicit layer, which every Vulkan program loads without asking for it.
fn fault_of(manifest: &Path, layer: &Value) -> Option<String> {
    let is_set = |switch: &str| {
        layer[switch].as_object().map(|names| names.keys().any(|name| std::env::var_os(name).is_some()))
    };
    if is_set("enable_environment") == Some(false) || is_set("disable_environment") == Some(true) {
        return None;
    }
    let (name, path) = (layer["name"].as_str()?, layer["library_path"].as_str()?);
    // A path with `$LIB` in it is the dynamic loader's to work out.
    let is_there = path.contains('$')
        || if path.contains('/') { manifest.with_file_name(path).exists() } else { library(path).is_some() };
    let is_a_tool = ["nsight", "nomad", "renderdoc", "gfxreconstruct", "trace", "capture"]
        .iter()
        .any(|tool| name.to_lowercase().contains(tool));
    if !is_there {
        return Some(format!("the implicit Vulkan layer {name} is stale: {path} is gone"));
    }
    is_a_tool.then(|| format!("the implicit Vulkan layer {name} is on for every program"))
}

pub fn checks() -> Vec<Check> {
    let in_the_way = |finding: String, fix: String| Check::new(NAME, Health::Limited, finding, fix);
    let mut checks = Vec::new();
    let mut variables = VARIABLES.map(|(name, effect)| (name, effect.to_owned())).to_vec();
    for api in Api::ALL {
        // Such a variable can name only one tool.
        for (name, _) in api
            .row()
            .variables
            .iter()
            .filter(|(_, setting)| matches!(setting, Setting::AgentPath | Setting::AgentPathIfLoadable))
        {
            variables.push((name, format!("{} events go there, and not to trace", api.title())));
        }
    }
    for (name, effect) in variables {
        if let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) {
            let fix = format!("unset {name}, unless the program needs it");
            checks.push(in_the_way(format!("{name} is {}; {effect}", value.display()), fix));
        }
    }
    if let Some(list) = procfs::text("/etc/ld.so.preload").filter(|list| !list.trim().is_empty()) {
        let fix = "if recordings misbehave, take it out of /etc/ld.so.preload";
        checks.push(in_the_way(format!("every program preloads {}", list.trim()), fix.into()));
    }
    for manifest in xdg_folders("vulkan/implicit_layer.d")
        .iter()
        .flat_map(|folder| files_in(folder))
        .filter(|path| path.is_file())
    {
        let described: Value =
            serde_json::from_slice(&std::fs::read(&manifest).unwrap_or_default()).unwrap_or_default();
        let layers = described["layers"].as_array().into_iter().flatten().chain([&described["layer"]]);
        checks.extend(
            layers
                .filter_map(|layer| fault_of(&manifest, layer))
                .map(|fault| in_the_way(fault, format!("remove {}", manifest.display()))),
        );
    }
    if checks.is_empty() {
        checks.push(Check::good(NAME, "no preload, hook or stale Vulkan layer is in the way"));
    }
    checks
}

//! What can go wrong in a search for a debug file, besides finding none.

use rkyv::{Archive, Deserialize, Serialize};
use trace_vocabulary::WarningCode;

#[derive(Archive, Serialize, Deserialize, Clone, PartialEq)]
pub enum SearchProblem {
    /// A file has the right name, and is of another build.
    OtherBuild { file: String, found: String, module: String, wanted: String },
    /// A debuginfod server gave neither the file nor a plain "not found".
    Server { url: String, why: String },
}

impl SearchProblem {
    pub fn code(&self) -> WarningCode {
        match self {
            Self::OtherBuild { .. } => WarningCode::WrongBuildId,
            Self::Server { .. } => WarningCode::DebuginfodFailed,
        }
    }

    pub fn lines(&self) -> [String; 3] {
        match self {
            Self::OtherBuild { file, found, module, wanted } => {
                let [found, wanted] = [found, wanted].map(|id| if id.is_empty() { "none" } else { id });
                [
                    format!("{file} was not used to name {module}"),
                    format!(
                        "it is from another build: its build id is {found}, and the module's is {wanted}"
                    ),
                    "use the debug file or unstripped copy from exactly the build that was recorded".into(),
                ]
            }
            Self::Server { url, why } => [
                format!("the debuginfod server {url} failed, and was not asked again"),
                why.clone(),
                "correct or unset DEBUGINFOD_URLS; `trace symbolize FILE` adds the names once it works"
                    .into(),
            ],
        }
    }
}

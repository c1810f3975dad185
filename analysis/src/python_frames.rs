//! The Python frames of a stack, and which of them are the user's own code.

use std::borrow::Cow;
use trace_format::{Catalog, Entity, LocationId, StackId};
use trace_vocabulary::{AttributeKey, GARBAGE_COLLECTION, Language};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PythonFrame<'a> {
    /// A path, or a name such as `<string>`. It is empty for the frame that stands for a garbage collection.
    pub file: &'a str,
    /// 0 if it is not known.
    pub line: u32,
    pub function: &'a str,
    /// How many parts of the path tell it from other files that have a function of this name.
    path_parts: usize,
}

pub fn is_python(catalog: &Catalog, location: LocationId) -> bool {
    let attributes = catalog.attributes(Entity::Location(location));
    catalog.find_text(attributes, AttributeKey::Language.name()) == Some(Language::Python.name())
}

/// Whether any stack of the trace can have a Python frame.
pub fn has_python_frames(catalog: &Catalog) -> bool {
    catalog.locations().any(|(location, _)| is_python(catalog, location))
}

/// The innermost first.
pub fn python_frames(catalog: &Catalog, stack: StackId) -> impl Iterator<Item = PythonFrame<'_>> {
    catalog.unwind(stack).filter_map(|location| PythonFrame::at(catalog, location))
}

/// The frame that a user would look at first: a garbage collection, or else the innermost of their own code, or else the
/// innermost.
pub fn blamed_frame(catalog: &Catalog, stack: StackId) -> Option<PythonFrame<'_>> {
    let frames = || python_frames(catalog, stack);
    frames().find(|frame| frame.is_garbage_collection() || frame.is_own()).or_else(|| frames().next())
}

impl<'a> PythonFrame<'a> {
    /// `None` for native code.
    pub fn at(catalog: &'a Catalog, location: LocationId) -> Option<Self> {
        if !is_python(catalog, location) {
            return None;
        }
        let location = &catalog[location];
        let (symbol, path) = (location.symbols.first(), catalog[location.module].path);
        Some(Self {
            file: &catalog[path],
            path_parts: symbol.map_or(1, |symbol| catalog.path_parts_needed(symbol.function, path)),
            line: symbol.map_or(0, |symbol| symbol.line),
            function: symbol.map_or("[unknown]", |symbol| &catalog[symbol.function]),
        })
    }

    /// The end of the path. Every package has an `__init__.py`, so that keeps its folder.
    pub fn file_name(&self) -> &'a str {
        let folders_kept = usize::from(self.file.ends_with("/__init__.py")).max(self.path_parts - 1);
        let slash = self.file.rmatch_indices('/').nth(folders_kept);
        slash.map_or(self.file, |(at, _)| &self.file[at + 1..])
    }

    /// Such as `load (data.py)`.
    pub fn name(&self) -> Cow<'a, str> {
        match self.file_name() {
            "" => self.function.into(),
            file => format!("{} ({file})", self.function).into(),
        }
    }

    /// Such as `load (data.py:12)`.
    pub fn name_with_line(&self) -> Cow<'a, str> {
        match (self.file_name(), self.line) {
            ("", _) | (_, 0) => self.name(),
            (file, line) => format!("{} ({file}:{line})", self.function).into(),
        }
    }

    pub fn is_garbage_collection(&self) -> bool {
        self.function == GARBAGE_COLLECTION
    }

    /// Whether it is in the machinery of `import`, which is usually frozen into the interpreter.
    pub fn is_import(&self) -> bool {
        self.file.starts_with("<frozen importlib._bootstrap") || self.file.contains("/importlib/_bootstrap")
    }

    /// Whether the user wrote it. Installed packages, the standard library and generated code are not theirs.
    pub fn is_own(&self) -> bool {
        if self.file.starts_with('<') {
            let prompts = ["<stdin", "<python-input", "<ipython-input"];
            return prompts.iter().any(|prompt| self.file.starts_with(prompt));
        }
        let folders = self.file.split('/');
        let is_library = |(folder, next): (&str, &str)| match folder {
            "site-packages" | "dist-packages" => true,
            "lib" | "lib64" => next.starts_with("python3"),
            _ => folder.starts_with("torchinductor_"),
        };
        !self.file.is_empty() && !folders.clone().zip(folders.skip(1)).any(is_library)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(file: &str) -> PythonFrame<'_> {
        PythonFrame { file, line: 7, function: "run", path_parts: 1 }
    }

    #[test]
    fn own_code_is_told_from_libraries_by_its_path() {
        for file in
            ["train.py", "/home/a/lib/data.py", "/src/python3/a.py", "<stdin>", "/tmp/ipykernel_9/12.py"]
        {
            assert!(frame(file).is_own(), "{file}");
        }
        let others = [
            "/usr/lib/python3.11/json/decoder.py",
            "/opt/conda/lib/python3.13t/threading.py",
            "/usr/lib64/python39.zip/os.py",
            "/app/site-packages/torch/nn/modules/module.py",
            "/usr/share/dist-packages/six.py",
            "/tmp/torchinductor_a/xy/cxy.py",
            "<frozen runpy>",
            "<string>",
            "",
        ];
        for file in others {
            assert!(!frame(file).is_own(), "{file}");
        }
    }

    #[test]
    fn a_package_is_named_by_its_folder() {
        let names = ["/a/b/c.py", "/a/b/__init__.py", "b/__init__.py", "<string>", ""];
        assert_eq!(
            names.map(|file| frame(file).name_with_line()),
            ["run (c.py:7)", "run (b/__init__.py:7)", "run (b/__init__.py:7)", "run (<string>:7)", "run"]
        );
    }
}

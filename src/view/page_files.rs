//! The files of the viewer's page, built into the program. `types.js` has only comments, and is never loaded.

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

/// Each name, with the file's text.
pub static FILES: &[(&str, &str)] = &files![
    "index.html",
    "style.css",
    "tracks.css",
    "panel.css",
    "address.js",
    "api.js",
    "axis.js",
    "colors.js",
    "cursor.js",
    "details.js",
    "dom.js",
    "findings.js",
    "flame.js",
    "format.js",
    "header.js",
    "keys.js",
    "layout.js",
    "live.js",
    "main.js",
    "names.js",
    "navigation.js",
    "outline.js",
    "overview.js",
    "paint.js",
    "panel.js",
    "path.js",
    "pointer.js",
    "query.js",
    "remote.js",
    "screen.js",
    "search.js",
    "source.js",
    "stage.js",
    "stepper.js",
    "stored.js",
    "subject.js",
    "table.js",
    "tabs.js",
    "tiles.js",
    "tip.js",
    "view.js"
];

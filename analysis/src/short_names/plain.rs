//! Rewrites a demangled C++ name without the parts that say nothing: parameters, casts and namespaces.

/// The text inside the bracket that `text` starts with, and the text after that closes.
fn group(text: &str, [open, close]: [char; 2]) -> Option<(&str, &str)> {
    let (inside, mut depth) = (text.strip_prefix(open)?, 1);
    let end = inside.find(|letter| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

/// For GNU's `{lambda(float)#2}` or NVIDIA's `[lambda(float) (instance 2)]`: `λ#2(float)`, and the text after it.
fn lambda(text: &str) -> Option<(String, &str)> {
    let is_lambda = text.get(1..)?.starts_with("lambda(");
    let (inside, after) = is_lambda.then(|| group(text, ['{', '}']).or(group(text, ['[', ']'])))??;
    let (parameters, rest) = group(inside.strip_prefix("lambda")?, ['(', ')'])?;
    let number: String = rest.chars().filter(char::is_ascii_digit).collect();
    let number = if matches!(&*number, "" | "1") { String::new() } else { format!("#{number}") };
    Some((
        if parameters.is_empty() { format!("λ{number}") } else { format!("λ{number}({parameters})") },
        after,
    ))
}

/// Of lambdas inside lambdas, which PyTorch's macros make, only the innermost is kept.
pub fn without_parameters(name: &str) -> String {
    const CALL: &str = "operator()";
    let name =
        name.replace("(anonymous namespace)::", "").replace("<unnamed>::", "").replace("operator ()", CALL);
    let (mut plain, mut rest, mut last_lambda) = (String::new(), &*name, 0..0);
    while let Some(letter) = rest.chars().next() {
        let starts_argument = plain.is_empty() || plain.ends_with('<') || plain.ends_with(", ");
        if let Some((short, after)) = lambda(rest) {
            if let Some(before) = plain.strip_suffix("::operator()::").map(str::len) {
                plain.truncate(if before == last_lambda.end { last_lambda.start } else { before + 2 });
            }
            last_lambda = plain.len()..plain.len() + short.len();
            plain += &short;
            rest = after;
        } else if let Some(after) = rest.strip_prefix(CALL) {
            plain += CALL;
            rest = after;
        } else if let Some((_, after)) = group(rest, ['(', ')']) {
            rest = after.strip_prefix(" const").unwrap_or(after);
        } else if let Some(after) =
            rest.strip_prefix("void ").filter(|after| starts_argument && after.starts_with(is_word))
        {
            rest = after;
        } else if letter == ' '
            && plain.ends_with("::type")
            && plain.matches('<').count() == plain.matches('>').count()
        {
            // That was a return type, such as `enable_if<…>::type`.
            (plain, rest, last_lambda) = (String::new(), &rest[1..], 0..0);
        } else {
            plain.push(letter);
            rest = &rest[letter.len_utf8()..];
        }
    }
    plain.replace(" >", ">")
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The function that holds a lambda is its only name, so that stays.
pub fn without_scopes(name: &str) -> String {
    let (mut plain, mut pieces) = (String::new(), name.split("::").peekable());
    while let Some(piece) = pieces.next() {
        match pieces.peek() {
            None => plain += piece,
            Some(next) if piece.ends_with(is_word) && !next.starts_with('λ') => {
                plain += piece.trim_end_matches(is_word)
            }
            Some(_) => plain.extend([piece, "::"]),
        }
    }
    plain
}

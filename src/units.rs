//! Times, sizes and shares, as people type them.

use std::time::Duration;

/// A number, and what follows it in lower case.
fn split(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let value = number.trim().parse::<f64>().ok().filter(|value| value.is_finite() && *value >= 0.0)?;
    Some((value, text[number.len()..].to_lowercase()))
}

/// Whether it is a number with no unit.
pub fn is_bare(text: &str) -> bool {
    split(text).is_some_and(|(_, unit)| unit.is_empty())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = split(text).and_then(|(value, unit)| {
        let nanoseconds = match unit.as_str() {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "" | "s" | "sec" => 1e9,
            "m" | "min" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        Some(Duration::from_nanos((value * nanoseconds).round() as u64))
    });
    parsed.ok_or("give seconds, such as 1.5, or a number with a unit: ns, us, ms, s, m or h".into())
}

/// In powers of 1024.
pub fn size(text: &str) -> Result<usize, String> {
    let parsed = split(text).and_then(|(value, unit)| {
        let power = ["", "k", "m", "g"]
            .iter()
            .position(|&prefix| prefix == unit.trim_end_matches("ib").trim_end_matches('b'))?;
        Some((value * 1024_f64.powi(power as i32)) as usize)
    });
    parsed.ok_or("give bytes, or a number with K, M or G, such as 8M".into())
}

/// From 0 to 1. The sign is needed, since 0.5 could mean half or a two-hundredth.
pub fn share(text: &str) -> Result<f64, String> {
    let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let share = percent.filter(|percent| (0.1..=100.0).contains(percent)).map(|percent| percent / 100.0);
    share.ok_or("give a percentage from 0.1% to 100%, with its sign, such as 3% or 2.5%".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_agree() {
        for text in ["1.5", "1500ms", " 1.5 S", "0.025m", "1.5e9ns"] {
            assert_eq!(duration(text), Ok(Duration::from_millis(1500)), "{text}");
        }
        for text in ["65536", "64K", "64 kB", "64KiB", "0.0625M"] {
            assert_eq!(size(text), Ok(65536), "{text}");
        }
        for text in ["2.5%", " 2.5 % ", "25e-1%"] {
            assert_eq!(share(text), Ok(0.025), "{text}");
        }
        for text in ["3", "0%", "101%", "2,5%", "nan%", "%"] {
            assert!(share(text).is_err(), "{text}");
        }
        for text in ["", "-1", "1,5", "nan", "inf", "5 parsecs"] {
            assert!(duration(text).is_err() && size(text).is_err(), "{text}");
        }
    }
}

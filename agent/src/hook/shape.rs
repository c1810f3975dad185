//! Works out from a function's shape where its arguments and its result go.
//!
//! The rules are those of the System V ABI for x86-64, section 3.2.3, and of the Arm procedure call standard for 64
//! bits, section 6.8. [`trace_vocabulary::Signature::shape`] explains the letters.

const FLOAT_REGISTERS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    SystemV,
    Arm,
}

impl Abi {
    pub const OURS: Self = if cfg!(target_arch = "x86_64") { Self::SystemV } else { Self::Arm };

    fn integer_registers(self) -> usize {
        if self == Self::SystemV { 6 } else { 8 }
    }
}

/// The registers that hold a function's result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResultIn {
    Integer,
    TwoIntegers,
    Floats,
    IntegerAndFloat,
}

/// All that a wrapper needs to know in order to pass a call on.
#[derive(Debug, PartialEq)]
pub struct Layout {
    pub stack_words: usize,
    pub result: ResultIn,
}

/// How one value is passed.
struct Passing {
    integers: usize,
    floats: usize,
    /// What it takes on the stack, if it cannot have those registers.
    words: usize,
    /// A struct that is too large for registers.
    is_large: bool,
}

/// `members` are the letters of a struct's members, or the one letter of a scalar.
fn classify(members: &[u8], abi: Abi) -> Option<Passing> {
    let (mut size, mut has_integer) = (0_usize, [false; 2]);
    for member in members {
        let bytes = match member {
            b'c' => 1,
            b's' => 2,
            b'w' | b'g' => 4,
            b'i' | b'e' | b'f' => 8,
            _ => return None,
        };
        size = size.next_multiple_of(bytes);
        if let Some(word) = has_integer.get_mut(size / 8) {
            *word |= !matches!(member, b'f' | b'g');
        }
        size += bytes;
    }
    let words = size.div_ceil(8);
    let is_one_float_type =
        matches!(members.first()?, b'f' | b'g') && members.iter().all(|&member| member == members[0]);
    let in_registers = |integers, floats| Passing { integers, floats, words, is_large: false };
    Some(match abi {
        Abi::SystemV if words > 2 => Passing { integers: 0, floats: 0, words, is_large: true },
        Abi::SystemV => {
            let integers = has_integer.iter().filter(|&&has| has).count();
            in_registers(integers, words - integers)
        }
        Abi::Arm if is_one_float_type && members.len() <= 4 => in_registers(0, members.len()),
        // The caller passes a pointer to a copy.
        Abi::Arm if words > 2 => Passing { integers: 1, floats: 0, words: 1, is_large: true },
        Abi::Arm => in_registers(words, 0),
    })
}

/// Takes the letters of one value off the front of `shape`.
fn take_value<'a>(shape: &mut &'a [u8]) -> Option<&'a [u8]> {
    if shape.first() != Some(&b'{') {
        return shape.split_off(..1);
    }
    let braced = shape.split_off(..=shape.iter().position(|&letter| letter == b'}')?)?;
    Some(&braced[1..braced.len() - 1])
}

impl Layout {
    /// `None` for a shape that makes no sense. Also on Arm for a result that is a large struct, since its address goes
    /// in a register that the wrappers do not pass on.
    pub fn of(shape: &str, abi: Abi) -> Option<Self> {
        let (arguments, result) = shape.split_once('>').unwrap_or((shape, "i"));
        let returned = classify(take_value(&mut result.as_bytes())?, abi)?;
        let (mut integers_left, mut floats_left) = (abi.integer_registers(), FLOAT_REGISTERS);
        let result = match returned {
            Passing { is_large: true, .. } if abi == Abi::Arm => return None,
            // The caller passes its address ahead of the arguments, and gets that back.
            Passing { is_large: true, .. } => {
                integers_left -= 1;
                ResultIn::Integer
            }
            Passing { integers: 0, .. } => ResultIn::Floats,
            Passing { integers: 1, floats: 0, .. } => ResultIn::Integer,
            Passing { integers: 1, .. } => ResultIn::IntegerAndFloat,
            _ => ResultIn::TwoIntegers,
        };
        let (mut arguments, mut stack_words) = (arguments.as_bytes(), 0);
        while !arguments.is_empty() {
            let Passing { integers, floats, words, .. } = classify(take_value(&mut arguments)?, abi)?;
            if integers + floats > 0 && integers <= integers_left && floats <= floats_left {
                (integers_left, floats_left) = (integers_left - integers, floats_left - floats);
                continue;
            }
            stack_words += words;
            // On Arm, once a value has gone to the stack, no later one has a register of its kind.
            if abi == Abi::Arm {
                *(if floats > 0 { &mut floats_left } else { &mut integers_left }) = 0;
            }
        }
        Some(Self { stack_words, result })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_abi_puts_its_own_arguments_on_the_stack() {
        let expected = [
            ("", 0, 0),
            ("iiiiiiiii", 3, 1),
            ("ffffffffff", 2, 2),
            // Three words go on the stack whole, or by a pointer.
            ("i{iii}{iii}i", 6, 0),
            // A struct that does not fit leaves the last register to a later argument, but not on Arm.
            ("iiiii{ii}i", 2, 0),
            ("iiiiiii{ii}i", 4, 3),
            // Four floats are two registers, or four.
            ("{gggg}{gggg}{gggg}", 0, 2),
            ("iiiiii{wg}", 1, 0),
            ("{ffff}", 4, 0),
        ];
        for (shape, system_v, arm) in expected {
            let words = [Abi::SystemV, Abi::Arm].map(|abi| Layout::of(shape, abi).unwrap().stack_words);
            assert_eq!(words, [system_v, arm], "{shape}");
        }
    }

    #[test]
    fn a_result_is_found_in_its_registers() {
        let result =
            |shape| [Abi::SystemV, Abi::Arm].map(|abi| Layout::of(shape, abi).map(|layout| layout.result));
        assert_eq!(result(">f"), [Some(ResultIn::Floats); 2]);
        assert_eq!(result("i>{www}"), [Some(ResultIn::TwoIntegers); 2]);
        assert_eq!(result(">{fi}"), [Some(ResultIn::IntegerAndFloat), Some(ResultIn::TwoIntegers)]);
        assert_eq!(result(">{fff}"), [Some(ResultIn::Integer), Some(ResultIn::Floats)]);
        assert_eq!(result(">{iii}"), [Some(ResultIn::Integer), None]);
        assert_eq!(Layout::of("iiiiii>{iii}", Abi::SystemV).unwrap().stack_words, 1);
        for nonsense in ["x", "{i", "{}", ">"] {
            assert_eq!(result(nonsense), [None; 2]);
        }
    }
}

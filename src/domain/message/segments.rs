//! How many SMS a text takes, by 3GPP TS 23.038 and 23.040.

/// The default alphabet, less the letters and digits of ASCII.
const ONE_SEPTET: &str = "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./:;<=>?¡ÄÖÑÜ§¿äöñüà";
/// The extension table, whose characters follow an escape.
const TWO_SEPTETS: &str = "\u{c}^{}\\[~]|€";

fn septets(c: char) -> Option<usize> {
    match c {
        _ if c.is_ascii_alphanumeric() || ONE_SEPTET.contains(c) => Some(1),
        _ => TWO_SEPTETS.contains(c).then_some(2),
    }
}

/// The first character that is outside the alphabet.
pub(crate) fn first_unicode(text: &str) -> Option<char> {
    text.chars().find(|c| septets(*c).is_none())
}

/// One character outside the alphabet puts the whole text in UTF-16.
pub(crate) fn segments(text: &str) -> usize {
    if first_unicode(text).is_none() {
        pack(text.chars().filter_map(septets), 160, 153)
    } else {
        pack(text.chars().map(char::len_utf16), 70, 67)
    }
}

/// The parts of a long text each lose room to a header, and no character is split between two.
fn pack(widths: impl Iterator<Item = usize> + Clone, alone: usize, each: usize) -> usize {
    if widths.clone().sum::<usize>() <= alone {
        return 1;
    }
    let fill = |(parts, used), width| if used + width > each { (parts + 1, width) } else { (parts, used + width) };
    widths.fold((1, 0), fill).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_are_exact_in_both_encodings() {
        let a = |count| "a".repeat(count);
        for (text, expected) in [
            (String::new(), 1),
            (a(159) + "ñ", 1),
            (a(159) + "€", 2),
            (a(306), 2),
            (a(307), 3),
            (a(152) + "€" + &a(152), 3),
            (a(69) + "á", 1),
            (a(69) + "😀", 2),
            (a(133) + "á", 2),
            (a(66) + "😀" + &a(66), 3),
        ] {
            assert_eq!(segments(&text), expected, "{text}");
        }
    }
}

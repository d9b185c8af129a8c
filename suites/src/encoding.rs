//! Text as editors really save it.

/// Decodes UTF-8 or UTF-16, without the byte order mark and with `\n` line ends.
/// The error is the line of the first byte that is not text.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, usize> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, _, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, _, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).map_err(|e| last_line(&bytes[..e.valid_up_to()]))?.to_owned(),
    };
    if let Some(nul) = text.find('\0') {
        return Err(last_line(&text.as_bytes()[..nul]));
    }
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for letter in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(letter.map_err(|_| last_line(text.as_bytes()))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(last_line(text.as_bytes())) }
}

fn last_line(bytes: &[u8]) -> usize {
    bytes.split(|&byte| byte == b'\n').count()
}

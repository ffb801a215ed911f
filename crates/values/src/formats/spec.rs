use std::fmt;

use crate::is_plain_name;

/// A format or informat as a program names it, such as `$CHAR10.` or `8.2`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct FormatSpec {
    /// In upper case, with its `$`. Empty for `w.d`, and `$` alone for `$w.`.
    pub name: String,
    pub width: Option<u16>,
    pub decimals: Option<u8>,
}

impl FormatSpec {
    pub fn new(name: &str, width: Option<u16>, decimals: Option<u8>) -> Self {
        Self {
            name: name.to_ascii_uppercase(),
            width,
            decimals,
        }
    }

    /// Reads `name`, `name.`, `namew.d` and the like; `None` when it is no format.
    pub fn parse(text: &str) -> Option<Self> {
        fn digits<T: std::str::FromStr>(text: &str) -> Option<Option<T>> {
            if text.is_empty() {
                Some(None)
            } else {
                text.parse().ok().map(Some)
            }
        }
        let text = text.trim();
        let (head, decimals) = text.split_once('.').unwrap_or((text, ""));
        let name = head.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let word = name.strip_prefix('$').unwrap_or(name);
        let is_name = is_plain_name(word);
        if head.is_empty() || !is_name {
            return None;
        }
        Some(Self::new(
            name,
            digits(&head[name.len()..])?,
            digits(decimals)?,
        ))
    }

    pub fn is_for_text(&self) -> bool {
        self.name.starts_with('$')
    }
}

impl fmt::Display for FormatSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        if let Some(width) = self.width {
            write!(formatter, "{width}")?;
        }
        formatter.write_str(".")?;
        self.decimals
            .filter(|&decimals| decimals > 0)
            .map_or(Ok(()), |decimals| write!(formatter, "{decimals}"))
    }
}

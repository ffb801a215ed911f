//! SAS's rules for names.

/// Of a variable or a table, in bytes.
pub const MAX_NAME_LENGTH: usize = 32;
pub const MAX_FILEREF_LENGTH: usize = 8;

/// Only letters, digits and underscores, and no digit first. The length is for the caller to check.
pub fn is_plain_name(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !name.starts_with(|first: char| first.is_ascii_digit())
}

//! R for Windows has no crash menu.

pub fn survived() {}

pub fn is_menu(_: &[u8]) -> bool {
    false
}

pub fn menu_choice() -> Option<&'static [u8]> {
    None
}

//! These settings under `events.webhooks.portal` say how the portal looks, and who may frame it.

use std::path::Path;

use bytes::Bytes;

use crate::error::Mistake;
use crate::file;
use crate::source::Source;
use crate::text_file::read_up_to;
use crate::values::{Text, origin};

const LARGEST_LOGO: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct PortalSettings {
    pub title: String,
    pub logo: Option<Logo>,
    /// Red, green and blue.
    pub color: Option<[u8; 3]>,
    /// The origins whose pages may frame it.
    pub embed_in: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Logo {
    pub content_type: &'static str,
    pub bytes: Bytes,
}

impl Default for PortalSettings {
    fn default() -> Self {
        Self { title: "Webhooks".into(), logo: None, color: None, embed_in: Vec::new() }
    }
}

pub(crate) fn settings(
    keys: &file::Portal,
    source: &Source<'_>,
) -> Result<PortalSettings, Mistake> {
    let mut settings = PortalSettings::default();
    if let Some(Text(title)) = &keys.title {
        settings.title = title.clone();
    }
    if let Some(Text(file)) = &keys.logo_file {
        let logo = read_logo(&source.directory.join(file));
        settings.logo = Some(logo.map_err(|problem| Mistake::at(&["logo_file"], problem))?);
    }
    // An unquoted `#` starts a comment, which leaves the key with no value.
    if let Some(text) = &keys.color {
        let color = text.as_ref().and_then(|Text(text)| parse_color(text));
        let problem = r##"expected a colour in quotes, such as "#3b5bdb""##;
        settings.color = Some(color.ok_or_else(|| Mistake::at(&["color"], problem))?);
    }
    for Text(text) in keys.embed_in.iter().flatten() {
        settings
            .embed_in
            .push(origin(text).map_err(|problem| Mistake::at(&["embed_in"], problem))?);
    }
    Ok(settings)
}

fn read_logo(path: &Path) -> Result<Logo, String> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let content_type = match extension.as_str() {
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "webp" => "image/webp",
        _ => return Err("expected a file whose name ends in .svg, .png, .jpg or .webp".into()),
    };
    match read_up_to(path, LARGEST_LOGO + 1) {
        Ok(bytes) if bytes.len() as u64 <= LARGEST_LOGO => {
            Ok(Logo { content_type, bytes: bytes.into() })
        }
        Ok(_) => Err(format!("{} is larger than the limit of 1 MiB", path.display())),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

/// Reads `#rrggbb` or `#rgb`.
fn parse_color(text: &str) -> Option<[u8; 3]> {
    let digits = text.trim().strip_prefix('#')?;
    let digits = if digits.len() == 3 {
        digits.chars().flat_map(|digit| [digit; 2]).collect()
    } else {
        digits.to_owned()
    };
    hex::decode(digits).ok()?.try_into().ok()
}

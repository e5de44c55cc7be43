//! This makes the portal's colours from the one that is configured. Whichever that is, text stays readable.

type Color = [u8; 3];

const BLACK: Color = [0; 3];
const WHITE: Color = [255; 3];
/// Of the style sheet's backgrounds, these are the hardest to read on in each theme.
const LIGHT_PAGE: Color = [0xf6, 0xf7, 0xf9];
const DARK_CARD: Color = [0x1a, 0x1e, 0x28];
/// WCAG 2 asks this ratio of text.
const READABLE: f64 = 4.5;

pub(super) fn style_sheet(brand: Color) -> String {
    let on_brand = if contrast(brand, WHITE) >= READABLE { WHITE } else { BLACK };
    let [brand, on_brand, light, dark] =
        [brand, on_brand, readable(brand, LIGHT_PAGE, BLACK), readable(brand, DARK_CARD, WHITE)]
            .map(hex::encode);
    format!(
        ":root {{ --brand: #{brand}; --on-brand: #{on_brand}; --accent: #{light}; }}
@media (prefers-color-scheme: dark) {{ :root {{ --accent: #{dark}; }} }}\n"
    )
}

/// Mixes as little of `extreme` into the colour as makes it readable on the background.
fn readable(color: Color, background: Color, extreme: Color) -> Color {
    let mixed = |percent: u32| {
        [0, 1, 2].map(|i| {
            ((u32::from(color[i]) * (100 - percent) + u32::from(extreme[i]) * percent) / 100) as u8
        })
    };
    (0..100).map(mixed).find(|mixed| contrast(*mixed, background) >= READABLE).unwrap_or(extreme)
}

fn contrast(a: Color, b: Color) -> f64 {
    let (a, b) = (luminance(a) + 0.05, luminance(b) + 0.05);
    a.max(b) / a.min(b)
}

fn luminance(color: Color) -> f64 {
    let [red, green, blue] = color.map(|channel| {
        let share = f64::from(channel) / 255.0;
        if share <= 0.04045 { share / 12.92 } else { ((share + 0.055) / 1.055).powf(2.4) }
    });
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_is_changed_only_where_it_could_not_be_read() {
        assert!((contrast(BLACK, WHITE) - 21.0).abs() < 0.001);
        assert!(style_sheet([0x3b, 0x5b, 0xdb]).contains("--on-brand: #ffffff; --accent: #3b5bdb"));
        let yellow = style_sheet([0xff, 0xe0, 0x00]);
        assert!(yellow.contains("--on-brand: #000000; --accent: #7f7000"), "{yellow}");
        assert!(yellow.contains("{ --accent: #ffe000"), "{yellow}");
    }
}
